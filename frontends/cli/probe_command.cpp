#include <algorithm>

#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/probe/probe.hpp"

namespace cubesim::cli {
namespace {

void declare_probe(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::software, Topic::threads});
    arguments.accept("out,o", "DIR", "the folder, if it is not given as a word; cubesim-probe by default");
}

void print_kit(const Json& kit) {
    fmt::print(
        "Wrote {0}: {1} calls and {2} timed shapes for {3} and its family.\n"
        "Run `sh run.sh` in that folder on the device, bring it back, and run `cubesim probe check` on it.\n",
        text_of(kit["folder"]), text_of(kit["value_cases"]), text_of(kit["timing_cases"]), text_of(kit["soc"]));
}

void print_verdicts(const Json& check, const std::optional<Correlation>& timing) {
    Table rows{{"Case", "Verdict", "Assumption"}};
    for (const Json& each : check["cases"]) {
        rows.push_back({text_of(each["case"]), each["verdict"],
                        text_of(each["assumption"]) + (each.contains("detail") ? ": " + text_of(each["detail"]) : "")});
    }
    print_table(rows);
    fmt::print("\n");
    if (timing) {
        print_correlation(*timing);
    } else {
        fmt::print("No profile is among the results, so no time was checked.\n");
    }
    const auto is_untested = [](const Json& each) { return each["verdict"] == "not modelled"; };
    const auto untested = std::count_if(check["cases"].begin(), check["cases"].end(), is_untested);
    fmt::print("{} on {}{}.\n", check["held"] ? "Every assumption held" : "Not every assumption was seen to hold",
               text_of(check["soc"]),
               untested > 0 ? fmt::format(", apart from {} that could not be tested", untested) : "");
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
    Request request = arguments.request();
    if (!arguments.has("soc")) request.soc.reset();  // the results name their chip, which beats a variable
    const auto [document, timing] = check_probe(folder, request, WatchedWorkers(arguments));
    if (arguments.has("json")) {
        print_json(document);
    } else {
        print_verdicts(document, timing);
    }
    return document["held"] ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command probe_command{"probe", "write a kit that checks us on a real device, or read its results",
                            "  cubesim probe DIR [--soc 310P3]\n  cubesim probe check DIR", declare_probe, do_probe};

}  // namespace cubesim::cli
