#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/files/output_files.hpp"
#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/sweep/document.hpp"

namespace cubesim::cli {
namespace {

void declare_sweep(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::software, Topic::problem, Topic::tile, Topic::timing, Topic::threads});
    arguments.accept("problems", "FILE", "a CSV file with a column for any option, tiling field or SoC figure");
    arguments.accept("out", "FILE", "write the rows as CSV, or as JSON if the name ends in .json");
    arguments.accept("csv", "", "print CSV");
}

/// The table of `problems`, if there is one, on top of each combination of the options.
SweepTable points_from(const Arguments& arguments, const std::string& problems) {
    Fields axes = arguments.fields();
    std::erase_if(axes, [](const auto& axis) { return axis.first == "threads"; });
    std::vector<SweepPoint> grid = expand_sweep(axes);
    return problems.empty() ? SweepTable{std::move(grid)} : read_sweep_points(problems, grid);
}

/// CSV has no place for notes, so they go to standard error.
void print_sweep_csv(const Sweep& sweep) {
    for (const std::string& note : sweep.notes) fmt::print(stderr, "cubesim: note: {}\n", text_of(note));
    fmt::print("{}", sweep_csv(sweep_document(sweep)));
}

Exit do_sweep(const Arguments& arguments) {
    std::string problems = arguments.text("problems");
    for (const std::string& word : arguments.words(problems.empty() ? 1 : 0)) problems = word;

    const SweepTable table = points_from(arguments, problems);
    std::vector<std::string> inputs{problems};
    for (const auto& [name, value] : std::views::join(table.points)) {
        if (name == "soc" || name == "bank") inputs.push_back(value);
    }
    check_outputs(arguments, {"out"}, inputs);
    Sweep result = sweep(table.points, WatchedWorkers(arguments));
    std::ranges::copy(table.notes, std::back_inserter(result.notes));

    const auto failed = std::ranges::count_if(result.rows, [](const SweepRow& row) { return !row.error.empty(); });
    if (failed == std::ssize(result.rows))
        throw InputError("{}{}no row could run: {}", problems, problems.empty() ? "" : ": ",
                         text_of(result.rows.front().error));
    if (failed > 0)
        result.warnings.push_back(
            fmt::format("{} of {} rows could not run; their `error` says why", failed, result.rows.size()));
    if (const std::string out = arguments.text("out"); !out.empty()) {
        const Json document = sweep_document(result);
        replace_file(out, lower_case(out).ends_with(".json") ? json_text(document, 1) + "\n" : sweep_csv(document));
    }
    show(arguments, result, sweep_document, arguments.has("csv") ? print_sweep_csv : print_sweep);
    return Exit::done;
}

}  // namespace

const Command sweep_command{"sweep", "time many problems, and mark the cliffs",
                            "  cubesim sweep --m 1:16384:x2 --k 4096 --n 4096,14336 --soc 910B3,910B4 --out sweep.csv\n"
                            "  cubesim sweep --m 512 --k 4096 --n 4096 --tile base_m=64/128,base_n=64:256:64\n  "
                            "cubesim sweep layers.csv --m 1,16",
                            declare_sweep, do_sweep};

}  // namespace cubesim::cli
