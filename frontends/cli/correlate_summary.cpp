#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"

namespace cubesim::cli {
namespace {

std::vector<std::string> compared(std::string label, std::string launches, const Json& measured, const Json& simulated,
                                  const Json& error) {
    return {std::move(label), std::move(launches), fmt::format("{:.2f}", number_of(measured)),
            fmt::format("{:.2f}", number_of(simulated)),
            error.is_null() ? "" : fmt::format("{:+.1f}%", number_of(error))};
}

}  // namespace

void print_correlation(const Json& correlation) {
    Table rows{{"Shape", "Launches", "Measured", "Simulated", "Error"}};
    for (const Json& row : correlation["rows"]) {
        rows.push_back(compared(fmt::format("{}: {}", text_of(row["soc"]), text_of(row["title"])),
                                text_of(row["launches"]), row["measured_us"], row["simulated_us"], row["error_pct"]));
        for (const auto& [key, counter] : row["counters"].items()) {
            if (!key.ends_with("cycles"))
                rows.push_back(
                    compared("    " + key, "", counter["measured"], counter["simulated"], counter["error_pct"]));
        }
    }
    print_table(rows);

    Table errors{{"Error", "Shapes", "Mean", "Median", "p90"}};
    const auto add = [&](const std::string& label, const Json& statistics) {
        std::vector<std::string>& cells = errors.emplace_back(std::vector{label, text_of(statistics["rows"])});
        for (const char* key : {"mean_pct", "median_pct", "p90_pct"})
            cells.push_back(fmt::format("{:.1f}%", number_of(statistics[key])));
    };
    add("duration", correlation["error"]);
    for (const auto& [name, statistics] : correlation["error_by_class"].items()) add("    " + name, statistics);
    for (const auto& [name, statistics] : correlation["error_by_counter"].items()) {
        if (!name.ends_with("cycles")) add(name, statistics);
    }
    fmt::print("\n");
    print_table(errors);
    for (const Json& skipped : correlation["skipped"])
        print_line("Skipped", "{} launches: {}", text_of(skipped["launches"]), text_of(skipped["reason"]));
    if (correlation["other_operators"] > 0)
        print_line("Skipped", "{} rows of other operators", text_of(correlation["other_operators"]));
    for (const Json& note : correlation["notes"]) print_line("Note", "{}", text_of(note));
}

}  // namespace cubesim::cli
