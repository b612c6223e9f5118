#include "frontends/cli/command.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim::cli {
namespace {

constexpr std::size_t candidates_shown = 8;

void declare_tune(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::problem, Topic::timing});
    arguments.accept("emit-bank", "FILE", "search only what a knowledge bank can give, and add the winner to this one");
    arguments.accept("effort", "X", "simulate X times as much; 1 by default");
    accept_workers(arguments);
}

void print_tune(const Json& tune) {
    fmt::print("{}: {}\n\n", text_of(tune["soc"]), text_of(tune["title"]));
    Table rows{{"", "us", "Saves", "Kernel", "Block (m, n, k)", "Cores", "Bound"}};
    const auto add = [&](const std::string& label, const Json& one) {
        rows.push_back(
            {label, fmt::format("{:.1f}", number_of(one["duration_us"])),
             fmt::format("{:.1f}%", number_of(one["gain_pct"])), one["kernel"],
             fmt::format("{} x {} x {}", text_of(one["base_m"]), text_of(one["base_n"]), text_of(one["base_k"])),
             text_of(one["used_cores"]), one["bound"]});
    };
    for (std::size_t rank = 0; rank < std::min(candidates_shown, tune["candidates"].size()); ++rank)
        add(fmt::to_string(rank + 1), tune["candidates"][rank]);
    if (!tune["bank"].is_null()) add("bank", tune["bank"]);
    add("vendor", tune["vendor"]);
    print_table(rows);
    fmt::print("\n");
    print_line("Search", "{} tilings simulated, {} ruled out by their lower bound, {} left out",
               text_of(tune["search"]["simulated"]), text_of(tune["search"]["pruned"]),
               text_of(tune["search"]["unvisited"]));
    print_line("Replay", "add --tile {} to `cubesim run`", text_of(tune["best"]["tile"]));
    for (const Json& advice : tune["advice"]) print_line("On device", "{}", text_of(advice));
    for (const Json& caveat : tune["caveats"]) print_line("Note", "{}", text_of(caveat));
    if (tune.contains("bank_file")) print_line("Wrote", "{}", text_of(tune["bank_file"]));
}

Exit do_tune(const Arguments& arguments) {
    arguments.words(0);
    const std::string bank = arguments.text("emit-bank");
    check_outputs(arguments, {"emit-bank"});
    const Json document =
        tune(arguments.request(), {arguments.number("effort").value_or(1), bank, WatchedWorkers(arguments)});
    show(arguments, document, print_tune);
    return Exit::done;
}

}  // namespace

const Command tune_command{"tune", "rank legal tilings against the vendor's",
                           "  cubesim tune --soc 910_9382 --m 14852 --k 3072 --n 5120 --per-token --out-dtype bfloat16",
                           declare_tune, do_tune};

}  // namespace cubesim::cli
