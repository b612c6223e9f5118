#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/files/output_files.hpp"
#include "frontends/cli/command.hpp"
#include "studies/sweep/sweep.hpp"

namespace cubesim::cli {
namespace {

ByName<std::string> input_cells(const Sweep& sweep, const SweepRow& row) {
    ByName<std::string> cells;
    for (const auto& [name, value] : row.point) cells.set(sweep.input_column(name), value);
    if (row.error.empty()) cells.set("soc", row.soc);
    for (const auto& [name, size] : row.sizes) cells.set(sweep.input_column(name), fmt::to_string(size));
    return cells;
}

/// The sizes, the labels, and whatever else is not the same in all rows.
std::vector<std::string> shown_inputs(const Sweep& sweep) {
    std::set<std::string> sizes;
    std::map<std::string, std::set<std::string>> values;
    for (const SweepRow& row : sweep.rows) {
        for (const auto& [name, size] : row.sizes) sizes.insert(name);
        const ByName<std::string> cells = input_cells(sweep, row);
        for (const std::string& name : sweep.inputs) {
            if (cells.contains(name) || row.error.empty()) values[name].insert(cells[name]);
        }
    }
    std::vector<std::string> shown = sweep.inputs;
    std::erase_if(shown, [&](const std::string& name) {
        return values[name].size() == 1 && !sizes.contains(name) && !is_sweep_label(name);
    });
    return shown;
}

bool has_block(const SweepRow& row) { return !row.tiling.empty() && row.tiling.front().first == "base_m"; }

/// "128 x 256 x 64" for a block, and otherwise each field with its name.
std::string tiling_cell(const SweepRow& row) {
    std::vector<std::string> parts;
    for (const auto& [name, value] : row.tiling)
        parts.push_back(has_block(row) ? fmt::to_string(value) : fmt::format("{} {}", name, value));
    return fmt::to_string(fmt::join(parts, has_block(row) ? " x " : ", "));
}

void print_sweep(const Sweep& sweep) {
    std::vector<std::string> conversions;
    std::vector<std::string> notes;
    for (const SweepRow& row : sweep.rows) {
        for (const std::string& conversion : row.conversions) add_once(conversions, conversion);
        for (const std::string& caveat : row.caveats) add_once(notes, caveat);
    }
    const std::vector<std::string> inputs = shown_inputs(sweep);
    Table table(1);
    std::vector<std::string>& headings = table.front();
    for (const std::string& name : inputs) headings.push_back(text_of(name));
    headings.insert(headings.end(), {"us", "90% interval"});
    if (!conversions.empty()) headings.emplace_back("Total us");
    const char* tiling = std::ranges::any_of(sweep.rows, has_block) ? "Block (m, n, k)" : "Tiling";
    headings.insert(headings.end(), {"TOPS", "Kernel", tiling, "Bound", ""});
    const std::size_t width = headings.size();

    for (const SweepRow& row : sweep.rows) {
        std::vector<std::string>& cells = table.emplace_back();
        const ByName<std::string> given = input_cells(sweep, row);
        for (const std::string& name : inputs) cells.push_back(text_of(given[name]));
        if (!row.error.empty()) {
            cells.resize(width);
            cells.back() = "error: " + text_of(row.error);
            continue;
        }
        cells.push_back(fmt::format("{:.1f}", row.duration_us));
        cells.push_back(fmt::format("{:.1f} to {:.1f}", row.interval_us.low_us, row.interval_us.high_us));
        if (!conversions.empty()) cells.push_back(fmt::format("{:.1f}", row.total_us));
        cells.insert(cells.end(), {fmt::format("{:.1f}", row.tops), row.kernel, tiling_cell(row), row.bound,
                                   row.cliff.empty() ? "" : "cliff: " + row.cliff});
    }
    print_table(table);
    if (!conversions.empty())
        print_line("Note", "the total includes the conversions that the API adds: {}", fmt::join(conversions, ", "));
    for (const std::string& note : sweep.notes) add_once(notes, note);
    for (const std::string& note : notes) print_line("Note", "{}", text_of(note));
}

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
