#include "frontends/cli/command.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim::cli {
namespace {

void declare_tiling(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::problem, Topic::tile, Topic::timing});
    arguments.accept("listing", "CORE", "print the instructions of this cube core and its vector cores");
}

void print_tiling(const Json& tiling) {
    constexpr std::size_t line_width = 96;
    fmt::print("{}: {}\n", text_of(tiling["soc"]), text_of(tiling["title"]));
    print_line("Kernel", "{}", text_of(tiling["kernel"]));
    print_line("Decided", "{}", text_of(tiling["reason"]));
    if (tiling["launches"].size() > 1)
        print_line("Launches", "{}", fmt::join(tiling["launches"].get<std::vector<std::string>>(), ", "));
    std::vector<std::string> lines(1);
    for (const TilingField& field : tiling_fields()) {
        if (tiling[field.name] == 0 && field.name != "tiling_key") continue;
        const std::string setting = fmt::format("{}={}  ", field.name, text_of(tiling[field.name]));
        (lines.back().size() + setting.size() > line_width ? lines.emplace_back() : lines.back()) += setting;
    }
    for (const std::string& line : lines) print_line(&line == &lines.front() ? "Fields" : "", "{}", trimmed(line));
    for (const Json& buffer : tiling["buffers"]) {
        print_line(&buffer == &tiling["buffers"].front() ? "Buffers" : "", "{:<15} {:>7} of {:>7} bytes",
                   text_of(buffer["name"]), text_of(buffer["used"]), text_of(buffer["capacity"]));
    }
}

Exit do_tiling(const Arguments& arguments) {
    arguments.words(0);
    const Job job = make_job(arguments.request());
    const std::optional<Count> core = arguments.integer("listing");
    Json document = tiling_document(job);
    if (core && arguments.has("json"))
        list_instructions(job, *core, [&](std::string_view line) { document["listing"].push_back(line); });
    if (core && !arguments.has("json")) {
        list_instructions(job, *core, [](std::string_view line) { fmt::print("{}\n", line); });
    } else {
        show(arguments, document, print_tiling);
    }
    return Exit::done;
}

}  // namespace

const Command tiling_command{"tiling", "the vendor's kernel and tiling for a problem, and why",
                             "  cubesim tiling --m 16 --k 4096 --n 4096 [--listing 0]", declare_tiling, do_tiling};

}  // namespace cubesim::cli
