#include "base/files/output_files.hpp"
#include "frontends/cli/command.hpp"
#include "studies/exec/program_plan.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim::cli {
namespace {

void declare_tiling(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::software, Topic::problem, Topic::tile, Topic::timing});
    arguments.accept("listing", "CORE", "print the instructions of this cube core and its vector cores");
    arguments.accept("emit-program", "FILE", "write the whole program as text, for `cubesim exec`");
}

void print_tiling_fields(const Summary& summary) {
    constexpr std::size_t line_width = 96;
    std::vector<std::string> lines(1);
    for (const auto& [name, value] : summary.tiling) {
        if (value == 0 && name != "tiling_key") continue;
        const std::string setting = fmt::format("{}={}  ", name, value);
        if (lines.back().size() + setting.size() > line_width) lines.emplace_back();
        lines.back() += setting;
    }
    for (const std::string& line : lines) print_line(&line == &lines.front() ? "Fields" : "", "{}", trimmed(line));
}

void print_tiling(const Plan& plan) {
    const Summary summary = plan.summary();
    fmt::print("{}: {}\n", text_of(plan.soc.name), summary.title);
    print_line("Kernel", "{}", summary.kernel);
    print_line("Decided", "{}", text_of(summary.reason));
    std::vector<std::string> launches;
    for (const Launch& launch : plan.program().launches) launches.push_back(launch.name);
    if (launches.size() > 1) print_line("Launches", "{}", fmt::join(launches, ", "));
    print_tiling_fields(summary);
    for (const BufferUse& buffer : summary.buffers) {
        print_line(&buffer == &summary.buffers.front() ? "Buffers" : "", "{:<15} {:>7} of {:>7} bytes", buffer.name,
                   buffer.used, buffer.capacity);
    }
}

Exit do_tiling(const Arguments& arguments) {
    arguments.words(0);
    check_outputs(arguments, {"emit-program"});
    const Request request = arguments.request();
    const std::optional<Count> core = arguments.integer("listing");
    Platform platform = platform_of(request);
    platform.only_lists = core && !arguments.has("emit-program");
    const SharedPlan plan = make_plan(request, platform);
    print_warnings(LoadedPlan{plan}.warnings());
    if (arguments.has("emit-program")) replace_file(arguments.text("emit-program"), program_text(*plan));
    if (arguments.has("json")) {
        Json document = tiling_document(plan);
        if (core) list_instructions(*plan, *core, [&](std::string_view line) { document["listing"].push_back(line); });
        print_json(document);
    } else if (core) {
        list_instructions(*plan, *core, [](std::string_view line) { fmt::print("{}\n", line); });
    } else {
        print_tiling(*plan);
    }
    return Exit::done;
}

}  // namespace

const Command tiling_command{"tiling", "the vendor's kernel and tiling for a problem, and why",
                             "  cubesim tiling --m 16 --k 4096 --n 4096 [--listing 0]", declare_tiling, do_tiling};

}  // namespace cubesim::cli
