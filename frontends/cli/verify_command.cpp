#include "frontends/cli/command.hpp"
#include "frontends/cli/run_options.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/run/tensor_files.hpp"
#include "studies/verify/verify.hpp"

namespace cubesim::cli {
namespace {

void declare_verify(Arguments& arguments) {
    arguments.accept("expected", "FILE", "the device's output");
    arguments.accept("ulp", "N", "accept differences of up to N representable values");
    accept_call(arguments);
    accept_run_order(arguments);
}

Exit do_verify(const Arguments& arguments) {
    arguments.words(0);
    if (!arguments.has("expected")) throw InputError("give the device's output with --expected FILE");
    const Request request = arguments.request();
    const std::optional<std::int64_t> ulp = arguments.integer("ulp");
    RunOrder order = order_from(arguments, request);
    order.timed = order.timed && order.needs_timing();
    const LoadedPlan loaded = call_from(arguments, request);
    const LoadedJob call = as_loaded_job(loaded);
    const Tensor dump = load_output(arguments.text("expected"), call.job.problem);
    const Json document = verify(call, run(loaded, order).outputs["out"], dump, ulp, request.values);
    show(arguments, document, print_verify);
    return document["match"] ? Exit::done : Exit::comparison_failed;
}

}  // namespace

const Command verify_command{"verify", "compare a device's output with ours, and explain a mismatch",
                             "  cubesim verify --x1 a.npy --x2 w.npy --x2-scale s.npy --expected dump.npy",
                             declare_verify, do_verify};

}  // namespace cubesim::cli
