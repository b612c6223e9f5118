#include "frontends/cli/command.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim::cli {
namespace {

constexpr std::size_t candidates_shown = 8;

void declare_tune(Arguments& arguments) { arguments.accept(study_named("tune")); }

const char* verdict(double gain_pct, bool beyond_error) { return gain_pct <= 0 ? "" : beyond_error ? "yes" : "no"; }

std::vector<std::string> tune_row(const std::string& label, const Candidate& trial, bool shows_block) {
    const Summary summary = trial.plan->summary();
    const ByName<std::int64_t>& tiling = summary.tiling;
    return {
        label,
        time_text(trial.duration_us, trial.interval),
        fmt::format("{:.1f}%", trial.gain_pct),
        verdict(trial.gain_pct, trial.gain_is_beyond_error()),
        std::string(summary.kernel),
        shows_block ? fmt::format("{} x {} x {}", tiling["base_m"], tiling["base_n"], tiling["base_k"]) : trial.tile,
        fmt::to_string(summary.cores),
        trial.bound};
}

void print_tilings(const Tuning& tuning) {
    const bool blocks = tuning.search.has_value();
    Table rows{{"", "Time", "Saves", "Beyond error", "Kernel", blocks ? "Block (m, n, k)" : "Tile", "Cores", "Bound"}};
    for (std::size_t rank = 0; rank < std::min(candidates_shown, tuning.candidates.size()); ++rank)
        rows.push_back(tune_row(fmt::to_string(rank + 1), tuning.candidates[rank], blocks));
    if (tuning.bank) rows.push_back(tune_row("bank", *tuning.bank, blocks));
    rows.push_back(tune_row("vendor", tuning.vendor, blocks));
    print_table(rows);
    fmt::print("\n");
}

std::string remedy_name(const Remedy& remedy) { return remedy.action + (remedy.changes_bits ? " (changes bits)" : ""); }

void print_ranked_remedies(const std::vector<Remedy>& remedies) {
    Table rows{{"Remedy", "Time", "Saves", "Beyond error", "Add to `run`"}};
    for (const Remedy& remedy : remedies) {
        rows.push_back({remedy_name(remedy), time_text(remedy.duration_us, remedy.interval),
                        fmt::format("{:.1f}%", remedy.gain_pct), verdict(remedy.gain_pct, remedy.beyond_error),
                        remedy.kind == Remedy::Kind::tiling ? "--tile, as below" : remedy.replay});
    }
    print_table(rows);
    fmt::print("\n");
}

void print_tuning(const Tuning& tuning, bool wrote_bank) {
    fmt::print("{}: {}\n\n", text_of(tuning.plan().soc.name), tuning.plan().summary().title);
    print_tilings(tuning);
    if (!tuning.remedies.empty()) print_ranked_remedies(tuning.remedies);
    if (tuning.search) {
        print_line("Search", "{} tilings simulated, {} ruled out by their lower bound, {} left out", tuning.simulated,
                   tuning.search->pruned, tuning.search->unvisited);
    } else {
        print_line("Search", "{} tilings simulated", tuning.simulated);
    }
    if (!tuning.best().tile.empty()) print_line("Replay", "add --tile {} to `cubesim run`", tuning.best().tile);
    for (const std::string& advice : tuning.advice()) print_line("On device", "{}", text_of(advice));
    for (const std::string& caveat : tuning.caveats(wrote_bank)) print_line("Note", "{}", text_of(caveat));
}

void print_range(const Tunings& tunings) {
    const Plan& first = tunings.by_size.front().plan();
    fmt::print("{}: {}, and other values of m\n\n", text_of(first.soc.name), first.summary().title);
    Table rows{{"m", "Vendor's us", "Best tiling", "With the bank", "Best remedy", "Saves", "Beyond error", ""}};
    constexpr int bank_column = 3;
    std::vector<std::string> notes;
    for (const Tuning& tuning : tunings.by_size) {
        const auto us = [](double time) { return fmt::format("{:.1f}", time); };
        const Remedy* best = tuning.best_single_step();
        if (best == nullptr && !tuning.remedies.empty()) best = &tuning.remedies.front();
        rows.push_back({to_text(tuning.plan().fields()["m"]), us(tuning.vendor.duration_us),
                        us(tuning.best().duration_us), us((tuning.bank ? *tuning.bank : tuning.vendor).duration_us)});
        if (best != nullptr) {
            rows.back().insert(rows.back().end(), {us(best->duration_us), fmt::format("{:.1f}%", best->gain_pct),
                                                   verdict(best->gain_pct, best->beyond_error), remedy_name(*best)});
            if (best->kind == Remedy::Kind::tiling) rows.back().back() += ": " + best->replay;
        }
        rows.back().resize(rows.front().size());
        for (const std::string& caveat : tuning.caveats(!tunings.bank_file.empty())) {
            if (!caveat.starts_with("the gain of") && !caveat.starts_with("that applies")) add_once(notes, caveat);
        }
    }
    if (tunings.bank_entries.empty()) {
        for (std::vector<std::string>& row : rows) row.erase(row.begin() + bank_column);
    }
    print_table(rows);
    fmt::print("\n");
    if (!tunings.bank_entries.empty()) {
        print_line("Bank", "{} entries, for $TUNE_BANK_PATH/{}/unified_bank/{}", tunings.bank_entries.size(),
                   text_of(first.soc.base), text_of(bank_file_name(first.soc)));
    }
    for (const std::string& note : notes) print_line("Note", "{}", text_of(note));
}

void print_tune(const Tunings& tunings) {
    tunings.is_range ? print_range(tunings) : print_tuning(tunings.by_size.front(), !tunings.bank_file.empty());
    if (!tunings.bank_file.empty()) print_line("Wrote", "{}", text_of(tunings.bank_file.string()));
}

Exit do_tune(const Arguments& arguments) {
    arguments.words(0);
    check_outputs(arguments, {"emit-bank"});
    TuneOptions options;
    const Request request = read_options(arguments.fields(), options);
    const Tunings tunings =
        tune(request, {options.effort, options.emit_bank, WatchedWorkers(arguments), options.sizes});
    show(arguments, tunings, tune_document, print_tune);
    return Exit::done;
}

}  // namespace

const Command tune_command{
    "tune", "rank tilings and other remedies against the vendor's choice",
    "  cubesim tune --soc 910_9382 --m 14852 --k 3072 --n 5120 --per-token --out-dtype bfloat16\n"
    "  cubesim tune --m 1:256:x2 --k 7168 --n 2112 --per-token --emit-bank bank.json\n"
    "  cubesim tune --op grouped_matmul --m 256 --experts 8 --k 7168 --n 4096 --per-token\n"
    "  cubesim tune --source kernel.asc -D TILE_M=64,128 -- ARGUMENTS    (add --help for its options)",
    declare_tune, do_tune};

}  // namespace cubesim::cli
