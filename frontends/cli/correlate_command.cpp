// correlate, and probe, which ends in a correlation.
#include "frontends/cli/command.hpp"
#include "studies/correlate.hpp"
#include "studies/probe/probe.hpp"

namespace cubesim::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::vector<std::string> compared(std::string label, std::string launches, const Json& measured, const Json& simulated,
                                  const Json& error) {
    return {std::move(label), std::move(launches), fmt::format("{:.2f}", number_of(measured)),
            fmt::format("{:.2f}", number_of(simulated)),
            error.is_null() ? "" : fmt::format("{:+.1f}%", number_of(error))};
}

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

void declare_correlate(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::timing});
    arguments.accept("max-error", "PCT", "exit with 1 if the mean error of the durations is larger");
    arguments.accept("quality", "LETTERS", "in a table with that column, the rows to use; AB by default");
    arguments.accept("exclude-source", "PREFIX,...", "and the sources to leave out");
    accept_workers(arguments);
}

Exit do_correlate(const Arguments& arguments) {
    const std::vector<std::string> files = arguments.words(1);
    if (files.empty()) throw InputError("name a profile: op_summary*.csv, kernel_details.csv, or a table of runs");
    const std::optional<double> limit = arguments.number("max-error");
    if (limit && *limit < 0) throw InputError("max-error must be 0 or more, not {}", *limit);
    RunFilter filter{.excluded_sources = arguments.text("exclude-source")};
    if (arguments.has("quality")) filter.qualities = arguments.text("quality");
    const Json document =
        correlate(load_correlation(files.front(), arguments.request(), filter), WatchedWorkers(arguments));
    show(arguments, document, print_correlation);
    return limit && document["error"]["mean_pct"] > *limit ? Exit::comparison_failed : Exit::done;
}

void declare_probe(Arguments& arguments) {
    arguments.accept({Topic::chip});
    arguments.accept("out,o", "DIR", "the folder, if it is not given as a word; cubesim-probe by default");
    accept_workers(arguments);
}

void print_kit(const Json& kit) {
    fmt::print(
        "Wrote {0}: {1} calls and {2} timed shapes for {3} and its family.\n"
        "Run `sh run.sh` in that folder on the device, bring it back, and run `cubesim probe check` on it.\n",
        text_of(kit["folder"]), text_of(kit["value_cases"]), text_of(kit["timing_cases"]), text_of(kit["soc"]));
}

void print_verdicts(const Json& check) {
    Table rows{{"Case", "Verdict", "Assumption"}};
    for (const Json& each : check["cases"]) {
        rows.push_back({text_of(each["case"]), each["verdict"],
                        text_of(each["assumption"]) + (each.contains("detail") ? ": " + text_of(each["detail"]) : "")});
    }
    print_table(rows);
    fmt::print("\n");
    check["timing"].is_null() ? fmt::print("No profile is among the results, so no time was checked.\n")
                              : print_correlation(check["timing"]);
    fmt::print("{} on {}.\n", check["held"] ? "Every assumption held" : "Not every assumption was seen to hold",
               text_of(check["soc"]));
}

Exit do_probe(const Arguments& arguments) {
    std::vector<std::string> words = arguments.words(2);
    const bool checks = !words.empty() && words.front() == "check";
    if (checks || (!words.empty() && words.front() == "write")) words.erase(words.begin());
    if (arguments.has("out")) words.push_back(arguments.text("out"));
    if (words.size() > 1) throw InputError("write `cubesim probe DIR` or `cubesim probe check DIR`");
    const std::string folder = words.empty() ? "cubesim-probe" : words.front();
    if (!checks) {
        show(arguments, write_probe(folder, soc_of(arguments.request())), print_kit);
        return Exit::done;
    }
    const Json document = check_probe(folder, arguments.request(), WatchedWorkers(arguments));
    show(arguments, document, print_verdicts);
    return document["held"] ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command correlate_command{"correlate", "simulated beside measured times from a profiler's CSV file",
                                "  cubesim correlate kernel_details.csv --soc 910B3 --max-error 10", declare_correlate,
                                do_correlate};

const Command probe_command{"probe", "write a kit that checks us on a real device, or read its results",
                            "  cubesim probe DIR [--soc 310P3]\n  cubesim probe check DIR", declare_probe, do_probe};

}  // namespace cubesim::cli
