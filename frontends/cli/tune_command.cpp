#include "frontends/cli/command.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim::cli {
namespace {

constexpr std::size_t candidates_shown = 8;

void declare_tune(Arguments& arguments) { arguments.accept(study_named("tune")); }

std::vector<std::string> tune_row(const std::string& label, const Trial& trial) {
    const Tiling& tiling = trial.tiling;
    const char* verdict = trial.gain_pct <= 0 ? "" : trial.gain_is_beyond_error() ? "yes" : "no";
    return {label,
            time_text(trial.duration_us, trial.interval),
            fmt::format("{:.1f}%", trial.gain_pct),
            verdict,
            std::string(name_of(tiling.kernel)),
            fmt::format("{} x {} x {}", tiling.base_m, tiling.base_n, tiling.base_k),
            fmt::to_string(tiling.used_cores),
            trial.bound};
}

void print_tune(const Tuning& tuning) {
    fmt::print("{}: {}\n\n", text_of(tuning.plan.soc.name), problem_text(tuning.plan.problem));
    Table rows{{"", "Time", "Saves", "Beyond error", "Kernel", "Block (m, n, k)", "Cores", "Bound"}};
    for (std::size_t rank = 0; rank < std::min(candidates_shown, tuning.candidates.size()); ++rank)
        rows.push_back(tune_row(fmt::to_string(rank + 1), tuning.candidates[rank]));
    if (tuning.bank) rows.push_back(tune_row("bank", *tuning.bank));
    rows.push_back(tune_row("vendor", tuning.vendor));
    print_table(rows);
    fmt::print("\n");
    print_line("Search", "{} tilings simulated, {} ruled out by their lower bound, {} left out",
               tuning.search.trials.size(), tuning.search.pruned, tuning.search.unvisited);
    print_line("Replay", "add --tile {} to `cubesim run`", tuning.best().tile);
    for (const std::string& advice : tuning.advice()) print_line("On device", "{}", text_of(advice));
    for (const std::string& caveat : tuning.caveats()) print_line("Note", "{}", text_of(caveat));
    if (!tuning.bank_file.empty()) print_line("Wrote", "{}", text_of(tuning.bank_file.string()));
}

Exit do_tune(const Arguments& arguments) {
    arguments.words(0);
    check_outputs(arguments, {"emit-bank"});
    TuneOptions options;
    const Request request = read_options(arguments.fields(), options);
    const Tuning tuning = tune(request, {options.effort, options.emit_bank, WatchedWorkers(arguments)});
    print_warnings(tuning.plan.warnings);
    if (arguments.has("json")) {
        print_json(tune_document(tuning));
    } else {
        print_tune(tuning);
    }
    return Exit::done;
}

}  // namespace

const Command tune_command{"tune", "rank legal tilings against the vendor's",
                           "  cubesim tune --soc 910_9382 --m 14852 --k 3072 --n 5120 --per-token --out-dtype bfloat16",
                           declare_tune, do_tune};

}  // namespace cubesim::cli
