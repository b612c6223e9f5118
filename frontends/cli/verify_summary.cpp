#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"

namespace cubesim::cli {
namespace {

std::string histogram_text(const Json& bins) {
    std::vector<std::string> parts;
    for (const Json& bin : bins) {
        if (bin["count"] > 0) parts.push_back(fmt::format("{}: {}", text_of(bin["ulp"]), text_of(bin["count"])));
    }
    return fmt::to_string(fmt::join(parts, ",  "));
}

void print_mismatches(const Json& verify) {
    const Json& cause = verify["cause"];
    print_line("Cause", "{}",
               cause.is_null() ? "none of the usual causes explains the difference" : text_of(cause["text"]));
    if (!cause.is_null() && cause["unexplained"] > 0)
        print_line("", "That leaves {} outputs unexplained.", text_of(cause["unexplained"]));
    const Json& first = verify["first_mismatches"];
    for (const Json& bad : first) {
        print_line(&bad == &first.front() ? "First" : "", "at {}: expected {} ({}), ours {} ({}){}",
                   bad["index"].dump(), text_of(bad["expected"]["value"]), text_of(bad["expected"]["bits"]),
                   text_of(bad["ours"]["value"]), text_of(bad["ours"]["bits"]),
                   bad["ulp"].is_null() ? "" : fmt::format(", {} ULP", text_of(bad["ulp"])));
    }
    print_line("Path", "of {}:", first.front()["index"].dump());
    for (const Json& step : first.front()["path"]) {
        print_line(
            "", "{:>18}  {}",
            step["value"].is_number() ? fmt::format("{:.10g}", number_of(step["value"])) : text_of(step["value"]),
            text_of(step["step"]));
    }
}

}  // namespace

void print_verify(const Json& verify) {
    const std::string how = verify["ulp_tolerance"].is_null()
                                ? "bit for bit"
                                : fmt::format("within {} ULP", text_of(verify["ulp_tolerance"]));
    fmt::print("{}: {} ({})\n", text_of(verify["soc"]), text_of(verify["title"]), text_of(verify["kernel"]));
    if (verify["match"]) {
        print_line("Match", "all {} outputs agree {}", text_of(verify["elements"]), how);
    } else {
        print_line("Mismatch", "{} of {} outputs do not agree {}", text_of(verify["mismatches"]),
                   text_of(verify["elements"]), how);
    }
    if (verify["max_ulp"] > 0 || !verify["match"]) print_line("ULPs", "{}", histogram_text(verify["ulp_histogram"]));
    if (!verify["match"]) print_mismatches(verify);
    const Json& output = verify["output"];
    print_output({output["elements"], output["saturated"], output["nan"], output.value("nan_origin", "")});
    const Json& formula = verify["documented_formula"];
    print_line(
        "Formula",
        "the device's arithmetic differs from the documented formula, rounded once, in {} outputs, by at most {} ULP",
        text_of(formula["differing"]), text_of(formula["max_ulp"]));
}

}  // namespace cubesim::cli
