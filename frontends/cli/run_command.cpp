// run and verify, which take the same tensors and write the same files.
#include "frontends/cli/command.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/run/run.hpp"
#include "studies/run/tensor_files.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim::cli {
namespace {

void declare_run(Arguments& arguments) {
    arguments.accept({Topic::chip, Topic::problem, Topic::tile, Topic::timing, Topic::values});
    arguments.accept("x1", "FILE", "int8 activations; every tensor is .npy, or raw .bin");
    arguments.accept("x2", "FILE", "the int8 weight as a plain matrix");
    arguments.accept("x2-nz", "FILE", "or as NZ bytes");
    arguments.accept("x2-scale", "FILE", "its scales, or scale words");
    arguments.accept("x1-scale", "FILE", "a float32 scale for each row of x1");
    arguments.accept("x2-offset", "FILE", "float32 offsets, packed with a float32 scale");
    arguments.accept("bias", "FILE", "the bias");
    arguments.accept("random", "SEED", "make the tensors up");
    arguments.accept("out", "FILE", "write the output");
    arguments.accept("trace", "FILE", "write a trace for Perfetto or MindStudio Insight");
    arguments.accept("vcd", "FILE", "write the pipes' activity as a waveform");
    for (const TraceField& field : trace_fields) arguments.accept(field.name, field.placeholder, field.help);
    arguments.accept("profile", "FILE", "write a row in the profiler's CSV format");
    arguments.accept("no-timing", "", "values only");
    arguments.accept("check", "", "prove that the instructions have no race");
}

LoadedJob job_from(const Arguments& arguments, const Request& request) {
    const TensorPaths paths{arguments.text("x1"),       arguments.text("x2"),       arguments.text("x2-nz"),
                            arguments.text("x2-scale"), arguments.text("x1-scale"), arguments.text("x2-offset"),
                            arguments.text("bias")};
    const bool has_files = paths != TensorPaths{};
    if (has_files && arguments.has("random")) throw InputError("give tensor files or --random, not both");
    if (has_files) return load_job(request, load_operands(paths, request));
    Job job = make_job(request);
    if (arguments.has("random")) return load_job(request, random_operands(job.problem, *arguments.integer("random")));
    for (const char* option : {"out", "expected"}) {
        if (arguments.has(option))
            throw InputError("--{} needs values: give --x1, --x2 and --x2-scale, or --random SEED", option);
    }
    return {std::move(job)};
}

TraceOptions trace_options_from(const Arguments& arguments) {
    TraceOptions options;
    for (const TraceField& field : trace_fields) {
        if (arguments.has(field.name)) field.set(options, arguments.text(field.name));
    }
    return options;
}

RunOrder order_from(const Arguments& arguments, const Request& request) {
    arguments.words(0);
    check_outputs(arguments, {"out", "trace", "vcd", "profile"});
    return {.timing = request.timing,
            .values = request.values,
            .timed = !arguments.has("no-timing"),
            .checked = arguments.has("check"),
            .with_activity = arguments.has("json"),
            .tracing = trace_options_from(arguments),
            .out = arguments.text("out"),
            .trace = arguments.text("trace"),
            .vcd = arguments.text("vcd"),
            .profile = arguments.text("profile")};
}

Exit do_run(const Arguments& arguments) {
    const Request request = arguments.request();
    const RunOrder order = order_from(arguments, request);
    show(arguments, run(job_from(arguments, request), order).document, print_run);
    return Exit::done;
}

void declare_verify(Arguments& arguments) {
    arguments.accept("expected", "FILE", "the device's output");
    arguments.accept("ulp", "N", "accept differences of up to N representable values");
    declare_run(arguments);
}

Exit do_verify(const Arguments& arguments) {
    if (!arguments.has("expected")) throw InputError("give the device's output with --expected FILE");
    const Request request = arguments.request();
    const std::optional<std::int64_t> ulp = arguments.integer("ulp");
    RunOrder order = order_from(arguments, request);
    order.timed = order.timed && order.needs_timing();
    const LoadedJob call = job_from(arguments, request);
    const Tensor dump = load_output(arguments.text("expected"), call.job.problem);
    const Json document = verify(call, run(call, order).out, dump, ulp, request.values);
    show(arguments, document, print_verify);
    return document["match"] ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command run_command{"run", "values and time from tensor files, or time alone from a shape",
                          "  cubesim run --m 512 --k 4096 --n 4096 --per-token --out-dtype bfloat16\n"
                          "  cubesim run --x1 a.npy --x2 w.npy --x2-scale s.npy --out y.npy --trace t.json",
                          declare_run, do_run};

const Command verify_command{"verify", "compare a device's output with ours, and explain a mismatch",
                             "  cubesim verify --x1 a.npy --x2 w.npy --x2-scale s.npy --expected dump.npy",
                             declare_verify, do_verify};

}  // namespace cubesim::cli
