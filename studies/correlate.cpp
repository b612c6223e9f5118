#include "studies/correlate.hpp"

#include <cmath>

#include "base/error_statistics.hpp"
#include "base/text.hpp"
#include "kernels/quant_matmul/profiler_row.hpp"
#include "model/chip/soc_figures.hpp"
#include "studies/run/confidence.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim {
namespace {

/// The profiler derives its times from the clock and its utilisation from the number of cores, so both can be
/// recovered.
bool counters_fit(const Measurement& measured, const Soc& soc) {
    const auto counter = [&](std::string_view key) {
        return measured.counters.contains(key) ? measured.counters.at(key) : NAN;
    };
    const double clock_mhz = counter("aic_total_cycles") / counter("block_dim") / counter("aicore_time_us");
    const double cores =
        100 * counter("aic_total_cycles") / (clock_mhz * counter("cube_util_pct") * measured.duration_us);
    return std::abs(clock_mhz / soc.clock_mhz - 1) < 0.01 && std::abs(cores / soc.cube_cores - 1) < 0.09;
}

/// Parts with the same cores and clock share their figures, so one that has been measured stands for them all.
std::optional<Soc> soc_suggested_by(const Profile& profile, const Soc& assumed) {
    const auto fitting = [&](const Soc& soc) {
        return std::ranges::count_if(
            profile.measurements, [&](const Measurement& each) { return each.soc.empty() && counters_fit(each, soc); });
    };
    const auto merit = [&](const Soc& soc) { return std::pair{fitting(soc), soc.device_runs}; };
    Soc best = assumed;
    for (const std::string& name : builtin_soc_names()) best = std::ranges::max(best, load_soc(name), {}, merit);
    return fitting(best) > fitting(assumed) ? std::optional(best) : std::nullopt;
}

Soc soc_for_row(const std::string& name, const Soc& requested, const Request& request) {
    if (name.empty()) return requested;
    Soc soc = builtin_soc(name);
    if (soc.base == requested.base) return requested;
    for (const Figure& figure : soc_figures()) {
        const bool shared = soc.family == requested.family && soc.evidence_of(figure.key) == Evidence::fitted &&
                            requested.evidence_of(figure.key) == Evidence::fitted;
        if (shared) set_figure(soc, figure.key, figure.of(requested));
    }
    set_figures(soc, request.set);
    return soc;
}

void require_admitted(const Measurement& measured, const RunFilter& filter) {
    if (lower_case(filter.qualities).find(lower_case(measured.quality)) == std::string::npos)
        throw InputError("quality {} is not among --quality {}", measured.quality, filter.qualities);
    for (const std::string_view prefix : split(filter.excluded_sources, ',')) {
        if (measured.source.starts_with(prefix)) throw InputError("its source is excluded");
    }
}

[[noreturn]] void refuse_empty(const Correlation& correlation) {
    const Profile& profile = correlation.profile;
    std::string reasons;
    for (const auto& [reason, launches] : profile.skipped)
        reasons += fmt::format("\n  {} skipped: {}", launches, reason);
    if (reasons.empty())
        throw InputError("{}: {} does not occur among its {} rows", correlation.file.string(),
                         quant_matmul_profiler_type, profile.other_operators);
    throw InputError("{}: no launch of {} can be simulated{}", correlation.file.string(), quant_matmul_profiler_type,
                     reasons);
}

Json comparison(double measured, double simulated) {
    return {{"measured", measured},
            {"simulated", simulated},
            {"error_pct", measured > 0 ? Json(error_pct(simulated, measured)) : Json()}};
}

Json compare_case(const Correlation& correlation, const Correlation::Case& one) {
    const Soc& soc = correlation.platforms[one.platform].soc;
    const Tiling tiling = correlation.job_of(one).choice.tiling;
    const Timing timing = correlation.simulate(one);
    const Json simulated = counters_json(timing.counters);
    Json counters = Json::object();
    for (const auto& [key, value] : simulated.items()) {
        const auto measured = one.measured.counters.find(key);
        if (measured != one.measured.counters.end() && (measured->second != 0 || value != 0))
            counters[key] = comparison(measured->second, value);
    }
    return {{"soc", soc.name},
            {"source", one.measured.source},
            {"title", problem_text(one.problem)},
            {"problem", problem_json(one.problem)},
            {"class", accuracy_class_of(one.problem, soc).name},
            {"kernel", name_of(tiling.kernel)},
            {"base_m", tiling.base_m},
            {"base_n", tiling.base_n},
            {"launches", one.measured.launches},
            {"measured_us", one.measured.duration_us},
            {"simulated_us", timing.duration_us},
            {"error_pct", error_pct(timing.duration_us, one.measured.duration_us)},
            {"bound", name_of(timing.bound())},
            {"counters", counters}};
}

Json statistics_json(std::vector<double> errors) {
    const ErrorStatistics statistics = error_statistics(std::move(errors));
    return {{"rows", statistics.count},
            {"mean_pct", statistics.mean},
            {"median_pct", statistics.median},
            {"p90_pct", statistics.p90},
            {"worst_pct", statistics.worst}};
}

void add_statistics(Json& document) {
    std::vector<double> all;
    std::map<std::string, std::vector<double>, std::less<>> by_class;
    std::map<std::string, std::vector<double>> by_counter;
    for (const Json& row : document["rows"]) {
        all.push_back(row["error_pct"]);
        by_class[row["class"]].push_back(row["error_pct"]);
        for (const auto& [key, counter] : row["counters"].items()) {
            if (!counter["error_pct"].is_null()) by_counter[key].push_back(counter["error_pct"]);
        }
    }
    document.update(
        {{"error", statistics_json(all)}, {"error_by_class", Json::object()}, {"error_by_counter", Json::object()}});
    for (const AccuracyClass& each : accuracy_classes()) {
        if (const auto errors = by_class.find(each.name); errors != by_class.end())
            document["error_by_class"][each.name] = statistics_json(errors->second);
    }
    for (const auto& [key, errors] : by_counter) document["error_by_counter"][key] = statistics_json(errors);
}

}  // namespace

Timing Correlation::simulate(const Case& one, std::string_view figures) const {
    Job job = job_of(one);
    set_figures(job.soc, figures);
    TimingOptions options = timing;
    options.static_graph |= one.measured.static_graph;
    options.warm_weights |= one.measured.warm_weights;
    return simulate_timing(job, options);
}

Correlation load_correlation(const std::filesystem::path& file, const Request& request, const RunFilter& filter) {
    Soc requested = soc_of(request);
    Correlation correlation{file, read_profile(file, requested.family), request.timing};
    if (const std::optional<Soc> suggested = soc_suggested_by(correlation.profile, requested)) {
        correlation.notes.push_back(fmt::format("the counters show {} cores at {} MHz, as on {}{}",
                                                suggested->cube_cores, suggested->clock_mhz, suggested->name,
                                                request.soc ? fmt::format(", and not as on {}", requested.name)
                                                            : ", so that is simulated; --soc picks another"));
        if (!request.soc) requested = soc_of({.soc = suggested->name, .set = request.set});
    }
    std::map<std::string, std::size_t> platform_by_name;
    const auto platform_for = [&](const std::string& name) {
        if (platform_by_name.contains(name)) return platform_by_name[name];
        correlation.platforms.push_back(platform_of(request, soc_for_row(name, requested, request)));
        correlation.platforms.back().allow_cann9 = true;  // a device has run these calls
        return platform_by_name[name] = correlation.platforms.size() - 1;
    };
    platform_for("");  // a bad bank is the user's error, not a row's
    for (Measurement& measured : std::exchange(correlation.profile.measurements, {})) {
        try {
            require_admitted(measured, filter);
            const std::size_t platform = platform_for(measured.soc);
            Problem problem = make_job(correlation.platforms[platform], call_for(measured.problem)).problem;
            correlation.cases.push_back({std::move(measured), platform, std::move(problem)});
        } catch (const InputError& error) {
            correlation.profile.skip(error.what(), measured.launches);
        }
    }
    if (correlation.cases.empty()) refuse_empty(correlation);
    return correlation;
}

Json correlate(const Correlation& correlation, const Workers& workers) {
    Json document = new_document("correlate");
    document.update({{"file", correlation.file.filename().string()},
                     {"notes", correlation.notes},
                     {"other_operators", correlation.profile.other_operators},
                     {"skipped", Json::array()}});
    for (const auto& [reason, launches] : correlation.profile.skipped)
        document["skipped"].push_back({{"reason", reason}, {"launches", launches}});
    document["rows"] = workers.map(std::ssize(correlation.cases),
                                   [&](Count index) { return compare_case(correlation, correlation.cases[index]); });
    add_statistics(document);
    return document;
}

}  // namespace cubesim
