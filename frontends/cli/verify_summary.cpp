#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"

namespace cubesim::cli {
namespace {

std::string histogram_text(const UlpHistogram& histogram) {
    std::vector<std::string> parts;
    for (const UlpHistogram::Bin& bin : histogram.bins) {
        if (bin.count > 0) parts.push_back(fmt::format("{}: {}", bin.label, bin.count));
    }
    return fmt::to_string(fmt::join(parts, ",  "));
}

std::string mismatch_text(DType dtype, const Mismatch& mismatch) {
    const auto side = [&](std::uint64_t bits) {
        return fmt::format("{} (0x{:0{}X})", value_of(dtype, bits), bits, 2 * size_of(dtype));
    };
    const std::int64_t distance = ulp_distance(dtype, mismatch.ours, mismatch.expected);
    return fmt::format("at [{}]: expected {}, ours {}{}", fmt::join(mismatch.index, ","), side(mismatch.expected),
                       side(mismatch.ours), distance >= ulps_to_infinity ? "" : fmt::format(", {} ULP", distance));
}

void print_mismatches(const OutputVerdict& output) {
    const std::optional<Explanation>& cause = output.cause;
    print_line("Cause", "{}", cause ? cause->text : "none of the usual causes explains the difference");
    if (cause && cause->unexplained > 0) print_line("", "That leaves {} outputs unexplained.", cause->unexplained);
    const Mismatch& first = output.first_mismatches.front();
    for (const Mismatch& mismatch : output.first_mismatches)
        print_line(&mismatch == &first ? "First" : "", "{}", mismatch_text(output.dtype, mismatch));
    if (!first.path.empty()) print_line("Path", "of [{}]:", fmt::join(first.index, ","));
    for (const auto& [what, value] : first.path) print_line("", "{:>18.10g}  {}", value, what);
}

void print_verdict(const Verification& verification, const OutputVerdict& output) {
    const std::string how = verification.ulp ? fmt::format("within {} ULP", *verification.ulp) : "bit for bit";
    const std::string outputs = verification.outputs.size() > 1 ? fmt::format("values of {}", output.slot) : "outputs";
    if (output.mismatches > 0) {
        print_line("Mismatch", "{} of {} {} do not agree {}", output.mismatches, output.elements, outputs, how);
    } else if (output.accepted > 0) {
        print_line("Match", "{} of {} {} agree {}", output.elements - output.accepted, output.elements, outputs, how);
    } else {
        print_line("Match", "all {} {} agree {}", output.elements, outputs, how);
    }
    if (output.accepted > 0)
        print_line("Accepted", "{} {} differ from ours, and are accepted because {}", output.accepted, outputs,
                   verification.leeway);
}

}  // namespace

void print_verify(const Verification& verification) {
    const Summary summary = verification.plan->summary();
    fmt::print("{}: {} ({})\n", text_of(verification.plan->soc.name), summary.title, summary.kernel);
    for (const OutputVerdict& output : verification.outputs) print_verdict(verification, output);
    if (verification.distances.nonzero() > 0 || !verification.matches())
        print_line("ULPs", "{}", histogram_text(verification.distances));
    if (!verification.matches()) print_mismatches(verification.first_to_differ());
    print_output(verification.findings);
    if (const std::optional<UlpHistogram>& distances = verification.from_formula) {
        print_line("Formula",
                   "the device's arithmetic differs from the documented formula, rounded once, in {} outputs, by at "
                   "most {} ULP",
                   distances->nonzero(), distances->largest);
    }
}

}  // namespace cubesim::cli
