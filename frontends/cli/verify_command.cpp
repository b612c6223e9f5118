#include "base/files/tensor_file.hpp"
#include "frontends/cli/command.hpp"
#include "frontends/cli/run_options.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/verify/dump.hpp"
#include "studies/verify/verify.hpp"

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
        return fmt::format("{} (0x{:0{}X})", value_of(dtype, bits), bits, row_of(dtype).bits / 4);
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

void declare_verify(Arguments& arguments) {
    for (const TensorSlot& slot : offered_slots()) {
        if (slot.is_output())
            arguments.accept(option_name(dump_name(slot)), "FILE",
                             fmt::format("the device's dump of --{}", option_name(slot.name)));
    }
    arguments.accept("ulp", "N", "accept differences of up to N representable values");
    arguments.accept("checkpoint", "DIR", "with a dump's folder, where to find the weights that msprobe left out");
    accept_call(arguments);
    accept_run_order(arguments);
}

/// Where the API refuses these tensors with the default output type, a bfloat16 dump, widened or not, tells the type.
LoadedPlan call_for_dump(const Arguments& arguments, Request request) {
    try {
        return call_from(arguments, request);
    } catch (const Refusal&) {
        if (arguments.has("out-dtype") || !arguments.has("x2-scale")) throw;
        const DType dumped = read_tensor_file(arguments.text("expected")).tensor.dtype;
        if (dumped != DType::bfloat16 && dumped != DType::float32) throw;
    }
    set_field(request, "out_dtype", name_of(DType::bfloat16));
    return call_from(arguments, request);
}

Tensors dumps_from(const Arguments& arguments, const Plan& plan) {
    Tensors dumps;
    for (const TensorSlot& slot : offered_slots()) {
        const std::string option = option_name(dump_name(slot));
        if (!slot.is_output() || !arguments.has(option)) continue;
        const TensorUse* output = plan.use_of(slot);
        if (output == nullptr)
            throw InputError("{} takes no --{}: is --op missing or wrong?", plan.operator_name, option);
        dumps.set(slot, read_dump(*output, arguments.text(option)));
    }
    return dumps;
}

Exit do_verify(const Arguments& arguments) {
    if (const std::vector<std::string> words = arguments.words(1); !words.empty())
        throw InputError("there is no folder '{}'; give the dump of a single output with --expected", words.front());
    if (!arguments.has("expected")) throw InputError("give the device's output with --expected FILE");
    if (arguments.has("checkpoint"))
        throw InputError("--checkpoint goes with a dump's folder; give one weight as --x2 FILE.safetensors:NAME");
    const Request request = arguments.request();
    const VerifyOptions options{arguments.integer("ulp"), request.values};
    RunOptions run_options = run_options_from(arguments, request);
    run_options.timed = run_options.timed && run_options.needs_timing();
    const LoadedPlan call = call_for_dump(arguments, request);
    const Tensors dumps = dumps_from(arguments, *call.plan);
    const Verification verification = verify(call, run(call, run_options).outputs, dumps, options);
    show(arguments, verification, verify_document, print_verify);
    return verification.matches() ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command verify_command{"verify", "compare a device's output with ours, and explain a mismatch",
                             "  cubesim verify --x1 a.npy --x2 w.npy --x2-scale s.npy --expected dump.npy\n"
                             "  cubesim verify MSPROBE_DUMP_FOLDER [--checkpoint DIR]",
                             declare_verify, do_verify};

}  // namespace cubesim::cli
