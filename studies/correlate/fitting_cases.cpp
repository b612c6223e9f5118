#include "studies/correlate/fitting_cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/files/output_files.hpp"
#include "model/chip/soc_parameters.hpp"
#include "studies/correlate/chips.hpp"
#include "studies/document.hpp"
#include "studies/run/confidence.hpp"
#include "studies/run/planning.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim {
namespace {

std::size_t platform_to_fit(const ProfileCases& profile, const Request& request) {
    const std::string file = profile.file.string();
    if (!profile.wrong_chip.empty())
        throw InputError("{}: {}; a fit would hide that, so correct --soc", file, profile.wrong_chip);
    std::map<std::string, std::size_t> used;
    for (const ProfileCase& one : profile.cases) {
        if (request.soc && one.platform == 0) return 0;
        used[profile.soc_of(one).base] = one.platform;
    }
    if (!request.soc && used.size() == 1) return used.begin()->second;
    std::vector<std::string_view> names;
    names.reserve(used.size());
    for (const auto& [name, platform] : used) names.push_back(name);
    if (request.soc) {
        throw InputError("{}: its rows ran on {}, but --soc is {}", file, fmt::join(names, ", "),
                         profile.platforms.front().soc.base);
    }
    throw InputError("{}: its rows ran on {}: name the chip to fit with --soc", file, fmt::join(names, ", "));
}

}  // namespace

FittingCases::FittingCases(const std::filesystem::path& file, const Request& request, const RunFilter& filter,
                           Workers workers)
    : profile_(load_cases(file, request, filter)),
      fitted_platform_(platform_to_fit(profile_, request)),
      workers_(std::move(workers)) {
    std::erase_if(profile_.cases, [&](const ProfileCase& one) {
        const Soc& chip = profile_.soc_of(one);
        if (chip.family == soc().family) return false;
        profile_.skipped.add(fmt::format("{} is of another family than {}", chip.base, soc().base),
                             SkippedLaunches::Why::left_out, one.measured.launches());
        return true;
    });
}

Json FittingCases::describe() const {
    std::vector<std::string> notes = profile_.notes;
    for (const auto& [reason, entry] : profile_.skipped.by_reason())
        notes.push_back("skipped " + skipped_text(reason, entry));
    Json document = new_document("calibrate");
    document.update(
        {{"soc", soc().base}, {"notes", notes}, {"warnings", profile_.warnings()}, {"cases", Json::array()}});
    document["quantities"] = {"duration_us", "low_us", "high_us"};
    for (const CounterColumn& column : counter_columns()) document["quantities"].push_back(column.key);
    for (const Parameter& parameter : soc_parameters()) {
        document["figures"][parameter.key] = {{"value", parameter.of(soc())},
                                              {"lowest", parameter.lowest},
                                              {"highest", parameter.highest},
                                              {"continuous", std::holds_alternative<double Soc::*>(parameter.member)},
                                              {"fitted", soc().evidence_of(parameter.key) == Evidence::fitted}};
    }
    for (const ProfileCase& one : profile_.cases) {
        const SharedPlan plan = profile_.plan_of(one);
        document["cases"].push_back({{"op", one.request.op->name()},
                                     {"soc", plan->soc.base},
                                     {"source", one.source},
                                     {"problem", values_json(plan->fields())},
                                     {"class", plan->accuracy_class().name},
                                     {"widening_pct", plan->accuracy_class().widening_pct},
                                     {"pieces", plan->summary().pieces},
                                     {"measured_us", one.measured.median_us()},
                                     {"counters", one.measured.mean_counters()}});
    }
    return document;
}

std::vector<std::vector<double>> FittingCases::simulate(const std::vector<std::size_t>& cases,
                                                        std::string_view parameters) const {
    const Soc trial = soc_with(parameters);
    std::vector<Soc> chips;
    for (const Platform& platform : profile_.platforms) {
        const std::string& base = platform.soc.base;
        chips.push_back(base == trial.base ? trial : with_fitted_parameters_of(trial, builtin_soc(base)));
    }
    return map_packed(workers_, cases, [&](std::size_t index) {
        const ProfileCase& one = profile_.cases.at(index);
        const SharedPlan plan = profile_.plan_of(one, chips[one.platform]);
        const Timing timing = simulate_timing(*plan, one.request.timing);
        const Interval interval = interval_of(*plan, timing);
        std::vector<double> quantities{timing.duration_us, interval.low_us, interval.high_us};
        for (const CounterColumn& column : counter_columns()) quantities.push_back(timing.counters.*column.member);
        return quantities;
    });
}

void FittingCases::write_soc(const std::filesystem::path& file, std::string_view parameters, Count device_runs) const {
    Soc fitted = soc_with(parameters);
    fitted.name = file.stem().string();
    fitted.device_runs = device_runs;
    fitted.evidence["spread_us"] = fitted.evidence["spread_pct"] = Evidence::measured;
    fitted.upgrade_notes.clear();
    replace_file(file, describe_soc(fitted));
}

Soc FittingCases::soc_with(std::string_view parameters) const {
    Soc trial = soc();
    set_parameters(trial, parameters);
    for (const Setting& setting : parse_settings(parameters, "figures")) trial.evidence[setting.key] = Evidence::fitted;
    return trial;
}

}  // namespace cubesim
