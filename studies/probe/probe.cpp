#include "studies/probe/probe.hpp"

#include <sstream>

#include "base/files/output_files.hpp"
#include "base/text.hpp"
#include "studies/probe/cases.hpp"
#include "studies/run/confidence.hpp"
#include "studies/verify/dump.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kit_heading = "cubesim-probe 1";
constexpr Bytes longest_case_list = 1 * mib;

constexpr std::pair<std::string_view, std::string_view> kit_files[] = {
#include "probe_kit.inc"
};

/// The program reads these fields by position; the assumption takes the rest of the line.
std::string case_line(std::string_view kind, std::string_view name, const Problem& problem,
                      std::string_view assumption) {
    return fmt::format("{} {} {} {} {} {:d} {} {:d} {} {} {}\n", kind, name, problem.m, problem.k, problem.n,
                       problem.transpose_x2, name_of(problem.x2_scale_dtype), problem.per_token,
                       problem.bias_dtype ? name_of(*problem.bias_dtype) : "none", name_of(problem.out_dtype),
                       assumption);
}

/// Runs the stored inputs, so that a kit written by an earlier release is checked as it was run.
Json check_case(const fs::path& folder, std::istringstream& fields, Request request) {
    std::string name;
    std::string assumption;
    fields >> name;
    for (const char* field :
         {"m", "k", "n", "transpose_x2", "x2_scale_dtype", "per_token", "bias_dtype", "out_dtype"}) {
        std::string value;
        fields >> value;
        set_field(request, field, value);
    }
    std::getline(fields >> std::ws, assumption);
    Json verdict{{"case", name},
                 {"point", name.substr(0, name.find('-'))},
                 {"assumption", trimmed(assumption)},
                 {"verdict", "not run"}};
    const fs::path result = folder / "results" / (name + ".bin");
    if (!fs::exists(result)) return verdict;

    const Problem problem = problem_of(request.call);
    ByName<fs::path> files;
    for (const auto& [slot, role, present] : {std::tuple{"x1", "x1", true},
                                              {"x2_nz", "x2", true},
                                              {"x2_scale", "x2_scale", true},
                                              {"x1_scale", "x1_scale", problem.per_token},
                                              {"bias", "bias", problem.bias_dtype.has_value()}}) {
        if (present) files.set(slot, folder / "inputs" / fmt::format("{}.{}.bin", name, role));
    }
    const LoadedJob call = as_loaded_job(load_plan(request, read_inputs(files, request)));
    const Tensor ours = call.compute(request.values);
    const Tensor device = read_dump(*call.job.use_of("out"), result);
    Count differing = 0;
    for (Elements index = ours.size() - 1; index >= 0; --index) {
        if (ours.bits(index) == device.bits(index)) continue;
        verdict["detail"] = fmt::format("{} of {} outputs differ; at {} the device wrote {:#x} and we {:#x}",
                                        ++differing, ours.size(), index, device.bits(index), ours.bits(index));
    }
    verdict["verdict"] = differing == 0 ? "held" : "failed";
    return verdict;
}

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
Json judge_fixpipe(const Json& correlation) {
    constexpr double tolerance_pct = 50;
    Json verdict{{"case", "fixpipe"},
                 {"point", "fixpipe"},
                 {"assumption", "blocks 160 wide are slow because of the fixpipe"},
                 {"verdict", "not run"}};
    for (const Json& row : correlation["rows"]) {
        if (row["base_n"] != measured_straddling_width || !row["counters"].contains("fixpipe_us")) continue;
        const Json& counter = row["counters"]["fixpipe_us"];
        verdict["verdict"] =
            counter["error_pct"].is_number() && std::abs(counter["error_pct"].get<double>()) < tolerance_pct ? "held"
                                                                                                             : "failed";
        verdict["detail"] = fmt::format("its counter shows {:.0f} us on the device and {:.0f} us here",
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
    std::string list = fmt::format("{}\n", kit_heading);
    for (const auto& [name, assumption, problem, operands] : cases) {
        list += case_line("values", name, problem, assumption);
        for (const auto& [role, tensor] : {std::pair{"x1", &operands.x1},
                                           {"x2", &operands.x2_nz},
                                           {"x2_scale", &operands.x2_scale},
                                           {"x1_scale", &operands.x1_scale},
                                           {"bias", &operands.bias}}) {
            if (*tensor) files.push_back({folder / "inputs" / fmt::format("{}.{}.bin", name, role), {tensor->chars()}});
        }
    }
    const std::vector<Problem> timed = timing_cases(soc);
    for (const Problem& problem : timed) list += case_line("timing", "shape", problem, "-");
    files.push_back({folder / "cases.txt", {list}});
    replace_files(files);

    Json document = new_document("probe");
    document.update({{"folder", folder.string()},
                     {"soc", soc.name},
                     {"value_cases", cases.size()},
                     {"timing_cases", timed.size()}});
    return document;
}

ProbeCheck check_probe(const fs::path& folder, Request request, const Workers& workers) {
    std::istringstream list(read_text_file(folder / "cases.txt", longest_case_list));
    std::string line;
    if (!std::getline(list, line) || trimmed(line) != kit_heading)
        throw InputError("{}: it does not start with '{}'", (folder / "cases.txt").string(), kit_heading);
    const fs::path soc_record = folder / "results" / "soc.txt";
    if (!fs::exists(soc_record))
        throw InputError("{}: it has no results yet; run `sh run.sh` there on the device", folder.string());
    if (!request.soc) request.soc = builtin_soc(read_text_file(soc_record, kib)).name;

    Json document = new_document("probe");
    document.update({{"soc", soc_of(request).name}, {"cases", Json::array()}, {"timing", nullptr}});
    while (std::getline(list, line)) {
        std::istringstream fields(line);
        if (std::string kind; fields >> kind && kind == "values")
            document["cases"].push_back(check_case(folder, fields, request));
    }
    std::optional<Correlation> timing;
    if (const std::optional<fs::path> profile = newest_profile(folder)) {
        timing = correlate(load_cases(*profile, request, {.only = operators().front()}), workers);
        document["timing"] = correlation_document(*timing);
        if (!soc_of(request).is_310p()) document["cases"].push_back(judge_fixpipe(document["timing"]));
    }
    const auto none_are = [&](const char* verdict, bool values_only) {
        return std::ranges::none_of(document["cases"], [&](const Json& each) {
            return each["verdict"] == verdict && (!values_only || each["case"] != "fixpipe");
        });
    };
    const bool held = none_are("failed", false) && none_are("not run", true);
    document["held"] = held;
    return {std::move(document), std::move(timing)};
}

}  // namespace cubesim
