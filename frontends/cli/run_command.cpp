#include "frontends/cli/command.hpp"
#include "frontends/cli/run_options.hpp"
#include "frontends/cli/summaries.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim::cli {
namespace {

void declare_run(Arguments& arguments) {
    accept_call(arguments);
    accept_run_order(arguments);
}

Exit do_run(const Arguments& arguments) {
    arguments.words(0);
    const Request request = arguments.request();
    const RunOptions run_options = run_options_from(arguments, request);
    show(arguments, run(call_from(arguments, request), run_options), run_document, print_run);
    return Exit::done;
}

}  // namespace

const Command run_command{"run", "values and time from tensor files, or time alone from a shape",
                          "  cubesim run --m 512 --k 4096 --n 4096 --per-token --out-dtype bfloat16\n"
                          "  cubesim run --x1 a.npy --x2 w.npy --x2-scale s.npy --out y.npy --trace t.json",
                          declare_run, do_run};

}  // namespace cubesim::cli
