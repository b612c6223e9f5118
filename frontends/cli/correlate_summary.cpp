#include <set>

#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/correlate/correlate.hpp"

namespace cubesim::cli {
namespace {

std::vector<std::string> compared(std::string label, std::string launches, const Comparison& comparison) {
    const std::optional<double> error = comparison.error();
    return {std::move(label), std::move(launches), fmt::format("{:.2f}", comparison.measured),
            fmt::format("{:.2f}", comparison.simulated), error ? fmt::format("{:+.1f}%", *error) : ""};
}

std::string shape_label(const CorrelatedRow& row) {
    return text_of(fmt::format("{}: {}{}{}", row.soc, row.summary.title,
                               row.timing.static_graph ? ", static graph" : "",
                               row.timing.warm_weights ? ", warm weights" : ""));
}

void print_errors(const Correlation& correlation) {
    Table errors{{"Error", "Shapes", "Mean", "Median", "p90"}};
    const auto add = [&](const std::string& label, const ErrorStatistics& statistics) {
        std::vector<std::string>& cells = errors.emplace_back(std::vector{label, fmt::to_string(statistics.count)});
        for (const double error : {statistics.mean, statistics.median, statistics.p90})
            cells.push_back(fmt::format("{:.1f}%", error));
    };
    add("duration", correlation.error);
    for (const auto& [name, statistics] : correlation.error_by_operator) {
        if (statistics.count < correlation.error.count) add("  " + name, statistics);
    }
    for (const auto& [name, statistics] : correlation.error_by_class) add("    " + name, statistics);
    for (const auto& [name, statistics] : correlation.error_by_counter) {
        if (!name.ends_with("cycles")) add(name, statistics);
    }
    print_table(errors);
}

}  // namespace

void print_correlation(const Correlation& correlation) {
    Table rows{{"Shape", "Launches", "Measured", "Simulated", "Error", "90% interval"}};
    std::set<std::string> caveats;
    for (const CorrelatedRow& row : correlation.rows) {
        rows.push_back(compared(shape_label(row), fmt::to_string(row.launches), row.duration_us));
        rows.back().push_back(fmt::format("{:.1f} to {:.1f}", row.interval_us.low_us, row.interval_us.high_us));
        for (const auto& [key, counter] : row.counters) {
            if (!key.ends_with("cycles")) rows.push_back(compared("    " + key, "", counter));
        }
        caveats.insert(row.caveats.begin(), row.caveats.end());
    }
    print_table(rows);
    fmt::print("\n");
    print_errors(correlation);
    print_line("Intervals", "hold {} of the {} measured durations", correlation.within_interval,
               correlation.rows.size());
    for (const auto& [reason, entry] : correlation.skipped.by_reason())
        print_line("Skipped", "{}", text_of(skipped_text(reason, entry)));
    if (correlation.other_operators > 0)
        print_line("Skipped", "{} rows of other operators", correlation.other_operators);
    for (const std::string& note : correlation.notes) print_line("Note", "{}", text_of(note));
    for (const std::string& caveat : caveats) print_line("Note", "{}", text_of(caveat));
}

}  // namespace cubesim::cli
