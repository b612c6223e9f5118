#include "studies/correlate/cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/interrupt.hpp"
#include "model/chip/soc_parameters.hpp"
#include "studies/correlate/chips.hpp"
#include "studies/correlate/measured_call.hpp"
#include "studies/run/planning.hpp"
#include "traces/profile_columns.hpp"

namespace cubesim {
namespace {

using Why = SkippedLaunches::Why;

/// Why the filter leaves it out; empty if it does not.
std::string exclusion(const MeasuredCase& measured, const RunFilter& filter) {
    if (lower_case(filter.qualities).find(lower_case(measured.quality)) == std::string::npos)
        return fmt::format("quality {} is not among --quality {}", measured.quality, filter.qualities);
    for (const std::string_view prefix : split(filter.excluded_sources, ',')) {
        if (!prefix.empty() && measured.source.starts_with(prefix)) return "its source is excluded";
    }
    return "";
}

/// Whether a row's name for its chip, such as "910B", may mean this one.
bool may_mean(std::string_view name, const Soc& soc) {
    const std::string key = column_key(name);
    const std::string base = column_key(soc.base);
    return key == column_key(soc.name) || (key.size() >= 4 && base.find(key) != std::string::npos);
}

class CaseLoader {
public:
    CaseLoader(const std::filesystem::path& file, Request request, const RunFilter& filter)
        : request_(std::move(request)), filter_(filter) {
        loaded_.file = file;
        add_platform(cubesim::soc_of(request_));  // a bad chip or bank is refused before a long file is read
        profile_ = read_profile(file, interest_in(filter.only));
        loaded_.skipped = std::move(profile_.skipped);
        loaded_.other_operators = profile_.other_operators;
        loaded_.notes = profile_.notes;
    }

    ProfileCases load() && {
        std::erase_if(profile_.measurements, [&](const Measurement& each) {
            const std::string reason = exclusion(each.what, filter_);
            if (!reason.empty()) loaded_.skipped.add(reason, Why::left_out, each.tally.launches());
            return !reason.empty();
        });
        const std::string unclear_chip = choose_chip();
        for (const Measurement& measurement : profile_.measurements) add_case(measurement);
        // What the rows hold is the better reason: a chip that is not modelled runs types that are not either.
        if (loaded_.cases.empty()) refuse_empty();
        if (!unclear_chip.empty()) throw InputError("{}: {}", loaded_.file.string(), unclear_chip);
        if (profile_.files.size() > 1) {
            loaded_.notes.push_back(fmt::format("the launches of {} files are pooled, from {} to {}",
                                                profile_.files.size(), profile_.files.front().string(),
                                                profile_.files.back().string()));
        }
        return std::move(loaded_);
    }

private:
    /// What rows must share, once they are understood, to be repeats of each other.
    using CaseKey =
        std::tuple<std::string_view, Values, std::size_t, std::string, std::string, std::array<bool, 4>, Values>;

    void add_platform(const Soc& soc) { loaded_.platforms.push_back(platform_of(request_, soc)); }

    /// For the rows that name none. Returns why it cannot be told, if so.
    std::string choose_chip() {
        ChipClues& clues = profile_.clues;
        bool is_needed = false;
        for (const auto& [what, tally] : profile_.measurements) {
            if (!what.soc.empty()) continue;
            is_needed = true;
            if (what.launch.type != interest_in(nullptr).default_type) continue;
            const double blocks = std::clamp(tally.mean_counters()[block_dim_key], 0.0, 1e6);
            clues.max_cube_blocks = std::max(clues.max_cube_blocks, static_cast<Count>(blocks));
        }
        if (!is_needed) return "";
        if (request_.soc) {
            loaded_.wrong_chip = contradiction(clues, loaded_.platforms.front().soc);
            return "";
        }
        try {
            const auto [name, note] = infer_chip(clues);
            loaded_.notes.insert(loaded_.notes.begin(), note);
            loaded_.platforms.clear();
            add_platform(cubesim::soc_of({.soc = name, .set = request_.set}));
            return "";
        } catch (const InputError& error) {
            if (loaded_.platforms.empty()) throw;
            return error.what();
        }
    }

    std::size_t platform_named(const std::string& name) {
        if (name.empty()) return 0;
        if (const auto known = platform_by_name_.find(name); known != platform_by_name_.end()) return known->second;
        const Soc& requested = loaded_.platforms.front().soc;
        Soc soc;
        try {
            soc = builtin_soc(name);
        } catch (const InputError&) {
            if (request_.soc && may_mean(name, requested)) return 0;
            throw;
        }
        const auto same =
            std::ranges::find(loaded_.platforms, soc.base, [](const Platform& each) { return each.soc.base; });
        const auto index = static_cast<std::size_t>(same - loaded_.platforms.begin());
        if (index == loaded_.platforms.size()) {
            if (request_.soc) soc = with_fitted_parameters_of(requested, soc);
            set_parameters(soc, request_.set);
            add_platform(soc);
        }
        return platform_by_name_[name] = index;
    }

    void estimate_unrecorded(ProfileCase& one, const Tally& tally) {
        const Tally::CounterValues counters = tally.mean_counters();
        const auto mac = counters.find("mac_us");
        std::string note =
            one.request.op->estimate_unrecorded(one.request.call, loaded_.platforms[one.platform].soc,
                                                mac == counters.end() ? std::nullopt : std::optional(mac->second));
        if (!note.empty() && std::ranges::count(loaded_.notes, note) == 0) loaded_.notes.push_back(std::move(note));
    }

    void add_case(const Measurement& measurement) {
        check_interrupt();
        const auto& [what, tally] = measurement;
        try {
            const std::size_t platform = platform_named(what.soc);
            ProfileCase one{request_for(what, loaded_.platforms[platform].soc, request_), platform, what.source};
            estimate_unrecorded(one, tally);
            const TimingOptions& timing = one.request.timing;
            const CaseKey key{one.request.op->name(),
                              loaded_.plan_of(one)->fields(),
                              platform,
                              what.source,
                              what.quality,
                              {timing.warm_weights, timing.cold_activations, timing.warm_code, timing.static_graph},
                              one.request.software};
            const auto [place, is_new] = places_.try_emplace(key, loaded_.cases.size());
            if (is_new) loaded_.cases.push_back(std::move(one));
            loaded_.cases[place->second].measured.add(tally);
        } catch (const NotModelled& error) {
            loaded_.skipped.add(error.what(), Why::left_out, tally.launches());
        } catch (const InputError& error) {
            loaded_.skipped.add(error.what(), Why::unreadable, tally.launches());
        }
    }

    [[noreturn]] void refuse_empty() const {
        const std::string file = (profile_.files.size() == 1 ? profile_.files.front() : loaded_.file).string();
        std::string reasons;
        for (const auto& [reason, entry] : loaded_.skipped.by_reason())
            reasons += "\n  skipped " + skipped_text(reason, entry);
        if (!reasons.empty()) throw InputError("{}: no launch can be simulated{}", file, reasons);

        std::vector<std::string_view> others;
        for (const Operator* op : operators()) {
            if (filter_.only == nullptr && op != operators().front() && !op->fields().empty())
                std::ranges::copy(op->profiler_types(), std::back_inserter(others));
        }
        std::string text = fmt::format("{}: {} does not occur among its {} rows", file,
                                       interest_in(filter_.only).default_type, profile_.other_operators);
        if (!others.empty()) text += fmt::format(", nor does {}", fmt::join(others, " or "));
        if (!profile_.other_types.empty())
            text += fmt::format("; they name operators such as {}", fmt::join(profile_.other_types, ", "));
        for (const std::string& note : profile_.notes) text += "; " + note;
        throw InputError("{}", text);
    }

    Request request_;
    const RunFilter& filter_;
    Profile profile_;
    ProfileCases loaded_;
    std::map<std::string, std::size_t> platform_by_name_;
    std::map<CaseKey, std::size_t> places_;
};

}  // namespace

SharedPlan ProfileCases::plan_of(const ProfileCase& one, const Soc& soc) const {
    Platform platform = platforms[one.platform];
    platform.soc = soc;
    platform.options = one.request.software;
    return make_plan(one.request, platform);
}

std::vector<std::string> ProfileCases::warnings() const {
    std::vector<std::string> all;
    if (!wrong_chip.empty()) all.push_back(wrong_chip);
    for (const auto& [reason, entry] : skipped.by_reason()) {
        if (entry.why == Why::unreadable) all.push_back("could not use " + skipped_text(reason, entry));
    }
    return all;
}

ProfileCases load_cases(const std::filesystem::path& file, const Request& request, const RunFilter& filter) {
    return CaseLoader(file, request, filter).load();
}

std::string skipped_text(const std::string& reason, const SkippedLaunches::Entry& entry) {
    const bool is_one = entry.launches == 1;
    const std::string place =
        entry.first_line == 0 ? "" : fmt::format(", {}on line {}", is_one ? "" : "the first ", entry.first_line);
    return fmt::format("{} launch{}{}: {}", entry.launches, is_one ? "" : "es", place, reason);
}

}  // namespace cubesim
