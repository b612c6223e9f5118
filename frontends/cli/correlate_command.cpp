#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/correlate/correlate.hpp"

namespace cubesim::cli {
namespace {

void declare_correlate(Arguments& arguments) {
    arguments.accept(study_named("correlate"));
    arguments.accept("op", "NAME", "compare only this operator; by default all that are modelled");
    arguments.accept("max-error", "PCT", "exit with 1 if an operator's mean error is larger, or a row cannot be read");
    arguments.accept("quality", "LETTERS", "in a table with that column, the rows to use; AB by default");
    arguments.accept("exclude-source", "PREFIX,...", "and the sources to leave out");
}

Exit do_correlate(const Arguments& arguments) {
    const std::vector<std::string> files = arguments.words(1);
    if (files.empty())
        throw InputError("name a profile: its folder, op_summary*.csv, kernel_details.csv, or a table of runs");
    const std::optional<double> limit = arguments.number("max-error");
    if (limit && *limit < 0) throw InputError("max-error must be 0 or more, not {}", *limit);
    RunFilter filter{.excluded_sources = arguments.text("exclude-source")};
    if (arguments.has("quality")) filter.qualities = arguments.text("quality");
    Request request = arguments.request();
    if (arguments.has("op")) {
        set_field(request, "op", arguments.text("op"));
        filter.only = request.op;
    }
    const Correlation correlation = correlate(load_cases(files.front(), request, filter), WatchedWorkers(arguments));
    show(arguments, correlation, correlation_document, print_correlation);
    if (!limit) return Exit::done;
    const std::vector<std::string> failures = objections(correlation, *limit);
    for (const std::string& failure : failures) fmt::print(stderr, "cubesim: {}\n", failure);
    return failures.empty() ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command correlate_command{"correlate", "simulated beside measured times from a profile",
                                "  cubesim correlate kernel_details.csv --soc 910B3 --max-error 10\n"
                                "  cubesim correlate profile_folder --op quant_matmul",
                                declare_correlate, do_correlate};

}  // namespace cubesim::cli
