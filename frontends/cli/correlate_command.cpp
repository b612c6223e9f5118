#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/correlate.hpp"

namespace cubesim::cli {
namespace {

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
    const double error_pct = document["error"]["mean_pct"];
    if (!limit || error_pct <= *limit) return Exit::done;
    fmt::print(stderr, "cubesim: the mean error, {:.2f}%, is above --max-error {}\n", error_pct, *limit);
    return Exit::comparison_failed;
}

}  // namespace

const Command correlate_command{"correlate", "simulated beside measured times from a profiler's CSV file",
                                "  cubesim correlate kernel_details.csv --soc 910B3 --max-error 10", declare_correlate,
                                do_correlate};

}  // namespace cubesim::cli
