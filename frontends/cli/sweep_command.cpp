#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.hpp"
#include "base/files/output_files.hpp"
#include "frontends/cli/command.hpp"
#include "studies/sweep.hpp"

namespace cubesim::cli {
namespace {

void declare_sweep(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::problem, Topic::tile, Topic::timing});
    arguments.accept("problems", "FILE", "a CSV file with a column for any option, tiling field or SoC figure");
    arguments.accept("out", "FILE", "write the rows as CSV, or as JSON if the name ends in .json");
    arguments.accept("csv", "", "print CSV");
    accept_workers(arguments);
}

/// m, k, n, labels, and whatever else is not the same in all rows.
std::vector<std::string> shown_columns(const Json& rows) {
    std::vector<std::string> columns = sweep_inputs(rows);
    std::erase_if(columns, [&](const std::string& name) {
        std::set<Json> values;
        for (const Json& row : rows) {
            if (row.contains(name) || row["error"].is_null()) values.insert(row.value(name, Json()));
        }
        return values.size() == 1 && name != "m" && name != "k" && name != "n" && !is_sweep_label(name);
    });
    return columns;
}

void print_sweep(const Json& sweep) {
    const std::vector<std::string> columns = shown_columns(sweep["rows"]);
    Table table(1);
    std::ranges::transform(columns, std::back_inserter(table[0]), text_of);
    table[0].insert(table[0].end(), {"us", "TOPS", "Kernel", "Block (m, n, k)", "Bound", ""});
    std::vector<std::string> caveats;
    for (const Json& row : sweep["rows"]) {
        std::vector<std::string>& cells = table.emplace_back();
        for (const std::string& name : columns) cells.push_back(text_of(row.value(name, Json())));
        if (!row["error"].is_null()) {
            cells.insert(cells.end(), {"", "", "", "", "", "error: " + text_of(row["error"])});
            continue;
        }
        cells.insert(
            cells.end(),
            {fmt::format("{:.1f}", number_of(row["duration_us"])), fmt::format("{:.1f}", number_of(row["tops"])),
             text_of(row["kernel"]),
             fmt::format("{} x {} x {}", text_of(row["base_m"]), text_of(row["base_n"]), text_of(row["base_k"])),
             text_of(row["bound"]), row["cliff"].is_null() ? "" : "cliff: " + text_of(row["cliff"])});
        for (const Json& caveat : row["caveats"]) {
            if (std::ranges::count(caveats, text_of(caveat)) == 0) caveats.push_back(text_of(caveat));
        }
    }
    print_table(table);
    for (const std::string& caveat : caveats) print_line("Note", "{}", caveat);
    for (const std::string& name : columns | std::views::filter(is_sweep_label))
        print_line("Note", "the column {} is no option, so it is only a label", text_of(name));
}

Exit do_sweep(const Arguments& arguments) {
    std::string problems = arguments.text("problems");
    for (const std::string& word : arguments.words(problems.empty() ? 1 : 0)) problems = word;

    SweepPoint axes = arguments.fields();
    std::erase_if(axes, [](const auto& axis) { return axis.first == "threads"; });
    const std::vector<SweepPoint> grid = expand_sweep(axes);
    const std::vector<SweepPoint> points = problems.empty() ? grid : read_sweep_points(problems, grid);
    std::vector<std::string> inputs{problems};
    for (const auto& [name, value] : std::views::join(points)) {
        if (name == "soc" || name == "bank") inputs.push_back(value);
    }
    check_outputs(arguments, {"out"}, inputs);
    Json document = sweep(points, WatchedWorkers(arguments));

    const Json& rows = document["rows"];
    const auto failed = std::ranges::count_if(rows, [](const Json& row) { return !row["error"].is_null(); });
    if (failed == std::ssize(rows))
        throw InputError("{}{}no row could run: {}", problems, problems.empty() ? "" : ": ",
                         text_of(rows.front()["error"]));
    if (failed > 0)
        document["warnings"] = {
            fmt::format("{} of {} rows could not run; their `error` says why", failed, rows.size())};
    const std::string out = arguments.text("out");
    if (!out.empty())
        replace_file(out, lower_case(out).ends_with(".json") ? json_text(document, 1) + "\n" : sweep_csv(document));
    show(arguments, document,
         arguments.has("csv") ? +[](const Json& sweep) { fmt::print("{}", sweep_csv(sweep)); } : print_sweep);
    return Exit::done;
}

}  // namespace

const Command sweep_command{"sweep", "time many problems, and mark the cliffs",
                            "  cubesim sweep --m 1:16384:x2 --k 4096 --n 4096,14336 --soc 910B3,910B4 --out sweep.csv\n"
                            "  cubesim sweep --m 512 --k 4096 --n 4096 --tile base_m=64/128,base_n=64:256:64\n  "
                            "cubesim sweep layers.csv --m 1,16",
                            declare_sweep, do_sweep};

}  // namespace cubesim::cli
