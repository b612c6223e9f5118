#include "studies/correlate/correlate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "studies/run/planning.hpp"
#include "traces/profile_columns.hpp"

namespace cubesim {
namespace {

struct SimulatedCase {
    double duration_us = 0;
    Interval interval;
    std::vector<std::pair<std::string, double>> counters;
    std::string bound;
    std::vector<std::string> caveats;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SimulatedCase, duration_us, interval, counters, bound, caveats)

SimulatedCase simulate_case(const Plan& plan, const TimingOptions& options) {
    const Timing timing = simulate_timing(plan, options);
    SimulatedCase simulated{.duration_us = timing.duration_us,
                            .interval = interval_of(plan, timing),
                            .bound = std::string(name_of(timing.bound())),
                            .caveats = timing_caveats(plan, timing.traffic)};
    simulated.counters.emplace_back(block_dim_key, timing.counters.block_dim);
    for (const CounterColumn& column : counter_columns())
        simulated.counters.emplace_back(column.key, timing.counters.*column.member);
    return simulated;
}

CorrelatedRow compare_case(const Plan& plan, const ProfileCase& one, SimulatedCase simulated) {
    CorrelatedRow row{.op = one.request.op->name(),
                      .soc = plan.soc.name,
                      .source = one.source,
                      .problem = plan.fields(),
                      .summary = plan.summary(),
                      .accuracy_class = plan.accuracy_class().name,
                      .timing = one.request.timing,
                      .launches = one.measured.launches(),
                      .duration_us = {one.measured.median_us(), simulated.duration_us},
                      .interval_us = simulated.interval,
                      .bound = std::move(simulated.bound),
                      .caveats = std::move(simulated.caveats)};
    const Tally::CounterValues measured = one.measured.mean_counters();
    for (const auto& [key, value] : simulated.counters) {
        const auto found = measured.find(key);
        if (found != measured.end() && (found->second != 0 || value != 0))
            row.counters.set(key, {found->second, value});
    }
    return row;
}

using ErrorGroups = std::map<std::string_view, std::vector<double>>;

/// Those in `order` come first, and the rest by name.
ByName<ErrorStatistics> statistics_of(const ErrorGroups& groups, const std::vector<std::string_view>& order = {}) {
    ByName<ErrorStatistics> statistics;
    for (const std::string_view name : order) {
        if (groups.contains(name)) statistics.set(name, {});
    }
    for (const auto& [name, errors] : groups) statistics.set(name, error_statistics(errors));
    return statistics;
}

void add_statistics(Correlation& correlation) {
    std::vector<double> all;
    ErrorGroups by_operator;
    ErrorGroups by_class;
    ErrorGroups by_counter;
    for (const CorrelatedRow& row : correlation.rows) {
        const double error = all.emplace_back(row.duration_us.error().value_or(0));
        if (row.interval_us.holds(row.duration_us.measured)) ++correlation.within_interval;
        by_operator[row.op].push_back(error);
        by_class[row.accuracy_class].push_back(error);
        for (const auto& [key, counter] : row.counters) {
            if (const std::optional<double> counter_error = counter.error()) by_counter[key].push_back(*counter_error);
        }
    }
    std::vector<std::string_view> classes;
    for (const Operator* op : operators()) {
        for (const AccuracyClass& each : op->accuracy_classes()) classes.push_back(each.name);
    }
    correlation.error = error_statistics(all);
    correlation.error_by_operator = statistics_of(by_operator, {operators().front()->name()});
    correlation.error_by_class = statistics_of(by_class, classes);
    correlation.error_by_counter = statistics_of(by_counter);
}

}  // namespace

std::optional<double> Comparison::error() const {
    return measured > 0 ? std::optional(error_pct(simulated, measured)) : std::nullopt;
}

Correlation correlate(const ProfileCases& profile, const Workers& workers) {
    std::vector<SimulatedCase> simulated = map_packed(workers, profile.cases, [&](const ProfileCase& one) {
        return simulate_case(*profile.plan_of(one), one.request.timing);
    });
    Correlation correlation{.file = profile.file,
                            .skipped = profile.skipped,
                            .other_operators = profile.other_operators,
                            .notes = profile.notes,
                            .warnings = profile.warnings()};
    if (!profile.wrong_chip.empty()) correlation.notes.push_back(profile.wrong_chip);
    for (std::size_t index = 0; const ProfileCase& one : profile.cases)
        correlation.rows.push_back(compare_case(*profile.plan_of(one), one, std::move(simulated[index++])));
    std::ranges::stable_sort(correlation.rows, {}, [](const CorrelatedRow& row) {
        return std::ranges::find(operators(), row.op, &Operator::name) - operators().begin();
    });
    add_statistics(correlation);
    return correlation;
}

std::vector<std::string> objections(const Correlation& correlation, double max_error_pct) {
    std::vector<std::string> all;
    for (const auto& [op, error] : correlation.error_by_operator) {
        if (error.mean <= max_error_pct) continue;
        all.push_back(
            fmt::format("the mean error of {}, {:.2f}%, is above --max-error {}", op, error.mean, max_error_pct));
    }
    if (const Count unread = correlation.skipped.count(SkippedLaunches::Why::unreadable); unread > 0)
        all.push_back(
            fmt::format("--max-error fails, since {} of the launches could not be read or simulated", unread));
    return all;
}

}  // namespace cubesim
