#include "studies/probe/probe.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "base/files/output_files.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "model/chip/capabilities.hpp"
#include "studies/document.hpp"
#include "studies/probe/cases.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

/// The last is written. Each version only adds kinds of cases, so one reader serves them all.
constexpr std::array<std::string_view, 3> kit_headings{"cubesim-probe 1", "cubesim-probe 2", "cubesim-probe 3"};
constexpr Bytes longest_case_list = 1 * mib;

constexpr std::pair<std::string_view, std::string_view> kit_files[] = {
#include "probe_kit.inc"
};

std::optional<fs::path> newest_profile(const fs::path& folder) {
    std::optional<fs::path> newest;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder / "results")) {
        const bool is_profile =
            entry.path().filename().string().starts_with("op_summary") && entry.path().extension() == ".csv";
        if (is_profile && (!newest || entry.last_write_time() > fs::last_write_time(*newest))) newest = entry.path();
    }
    return newest;
}

/// If the cliffs had another cause, the fixpipe counter of their blocks would be a fraction of ours.
CaseVerdict judge_fixpipe(const Json& correlation) {
    constexpr double tolerance_pct = 50;
    CaseVerdict verdict{"fixpipe", "blocks 160 wide are slow because of the fixpipe"};
    for (const Json& row : correlation["rows"]) {
        if (row["base_n"] != measured_straddling_width || !row["counters"].contains("fixpipe_us")) continue;
        const Json& counter = row["counters"]["fixpipe_us"];
        verdict.held = counter["error_pct"].is_number() && std::abs(counter["error_pct"].get<double>()) < tolerance_pct;
        verdict.detail = fmt::format("its counter shows {:.0f} us on the device and {:.0f} us here",
                                     counter["measured"].get<double>(), counter["simulated"].get<double>());
    }
    return verdict;
}

}  // namespace

Json write_probe(const fs::path& folder, const Soc& soc) {
    if (fs::exists(folder) && !fs::is_empty(folder))
        throw InputError("{}: it is not empty; name a new folder", folder.string());
    fs::create_directories(folder / "inputs");
    fs::create_directories(folder / "results");
    std::vector<OutputFile> files;
    for (const auto& [name, text] : kit_files) files.push_back({folder / name, {text}});

    std::vector<ProbeCase> cases = open_point_cases(soc);
    std::ranges::move(random_cases(soc), std::back_inserter(cases));
    std::ranges::move(quantizer_cases(soc), std::back_inserter(cases));
    std::ranges::move(float_cases(soc), std::back_inserter(cases));
    const std::size_t value_cases = cases.size();
    std::ranges::move(timing_cases(soc), std::back_inserter(cases));
    std::string list = fmt::format("{}\n", kit_headings.back());
    for (const auto& [kind, name, sizes, assumption, inputs] : cases) {
        list += fmt::format("{} {} {} {}\n", kind, name, sizes, assumption);
        for (const auto& [role, tensor] : inputs) {
            if (tensor) files.push_back({folder / "inputs" / fmt::format("{}.{}.bin", name, role), {tensor.chars()}});
        }
    }
    files.push_back({folder / "cases.txt", {list}});
    replace_files(files);

    Json document = new_document("probe");
    document.update({{"folder", folder.string()},
                     {"soc", soc.name},
                     {"value_cases", value_cases},
                     {"timing_cases", cases.size() - value_cases}});
    return document;
}

ProbeCheck check_probe(const fs::path& folder, Request request, const Workers& workers) {
    std::istringstream list(read_text_file(folder / "cases.txt", longest_case_list));
    std::string line;
    if (!std::getline(list, line) || std::ranges::count(kit_headings, trimmed(line)) == 0) {
        throw InputError("{}: it does not start with '{}' or an earlier version", (folder / "cases.txt").string(),
                         kit_headings.back());
    }
    const fs::path soc_record = folder / "results" / "soc.txt";
    if (!fs::exists(soc_record))
        throw InputError("{}: it has no results yet; run `sh run.sh` there on the device", folder.string());
    if (!request.soc) request.soc = builtin_soc(read_text_file(soc_record, kib)).name;

    Json document = new_document("probe");
    document.update({{"soc", soc_of(request).name}, {"cases", Json::array()}, {"timing", nullptr}});
    bool held = true;
    while (std::getline(list, line)) {
        const std::optional<CaseVerdict> verdict = judge_case(folder, line, request);
        if (!verdict) continue;
        document["cases"].push_back(*verdict);
        held = held && verdict->held.value_or(verdict->lacks_operator);
    }
    std::optional<Correlation> timing;
    if (const std::optional<fs::path> profile = newest_profile(folder)) {
        timing = correlate(load_cases(*profile, request, {.only = operators().front()}), workers);
        document["timing"] = correlation_document(*timing);
    }
    if (timing && capabilities_of(soc_of(request)).has_fixpipe) {
        const CaseVerdict verdict = judge_fixpipe(document["timing"]);
        document["cases"].push_back(verdict);
        held = held && verdict.held.value_or(true);  // a profile need not have the counter
    }
    document["held"] = held;
    return {std::move(document), std::move(timing)};
}

}  // namespace cubesim
