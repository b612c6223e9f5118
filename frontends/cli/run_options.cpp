#include "frontends/cli/run_options.hpp"

#include "frontends/cli/command.hpp"

namespace cubesim::cli {
namespace {

/// The files that were given for the operator's inputs or outputs.
ByName<std::filesystem::path> tensor_paths(const Arguments& arguments, const Operator& op, TensorSlot::Kind kind) {
    ByName<std::filesystem::path> paths;
    for (const TensorSlot& slot : offered_slots()) {
        const std::string option = option_name(slot.name);
        if (slot.kind != kind || !arguments.has(option)) continue;
        if (std::ranges::count(op.slots(), slot.name, &TensorSlot::name) == 0)
            throw InputError("{} takes no --{}: is --op missing or wrong?", op.name(), option);
        paths.set(slot, arguments.text(option));
    }
    return paths;
}

}  // namespace

void accept_call(Arguments& arguments) {
    arguments.accept(study_named("run"));
    for (const TensorSlot& slot : offered_slots()) arguments.accept(option_name(slot.name), "FILE", slot.help);
    arguments.accept("random", "SEED", "make the tensors up");
}

LoadedPlan call_from(const Arguments& arguments, const Request& request) {
    const ByName<std::filesystem::path> paths = tensor_paths(arguments, *request.op, TensorSlot::Kind::input);
    const std::optional<std::int64_t> seed = arguments.integer("random");
    if (!paths.empty() && seed) throw InputError("give tensor files or --random, not both");
    if (!paths.empty()) return load_plan(request, read_inputs(paths, request));
    SharedPlan plan = make_plan(request);
    if (seed) return with_random_inputs(std::move(plan), *seed);
    if (arguments.has("expected") || !tensor_paths(arguments, *request.op, TensorSlot::Kind::output).empty()) {
        std::vector<std::string> inputs;
        for (const TensorUse& use : plan->uses) {
            if (!use.slot.is_output()) inputs.push_back("--" + option_name(use.slot.name));
        }
        throw InputError("--{} needs values: give {}, or --random SEED", arguments.has("expected") ? "expected" : "out",
                         fmt::join(inputs, ", "));
    }
    return {std::move(plan)};
}

void accept_run_order(Arguments& arguments) {
    arguments.accept("trace", "FILE", "write a trace for Perfetto or MindStudio Insight");
    arguments.accept("vcd", "FILE", "write the pipes' activity as a waveform");
    arguments.accept("profile", "FILE", "write a row in the profiler's CSV format");
    arguments.accept("no-timing", "", "compute values only");
    arguments.accept("check", "", "prove that the instructions have no race");
}

RunOptions run_options_from(const Arguments& arguments, const Request& request) {
    return run_options_from(arguments, request, tensor_paths(arguments, *request.op, TensorSlot::Kind::output), {});
}

RunOptions run_options_from(const Arguments& arguments, const Request& request, ByName<std::filesystem::path> outputs,
                            std::vector<std::string> other_inputs) {
    RunOptions run_options{.timing = request.timing,
                           .values = request.values,
                           .timed = !arguments.has("no-timing"),
                           .checked = arguments.has("check"),
                           .with_activity = arguments.has("json"),
                           .tracing = request.tracing,
                           .outputs = std::move(outputs),
                           .trace = arguments.text("trace"),
                           .vcd = arguments.text("vcd"),
                           .profile = arguments.text("profile")};
    std::vector<std::filesystem::path> written{run_options.trace, run_options.vcd, run_options.profile};
    for (const auto& [slot, path] : run_options.outputs) written.push_back(path);
    check_output_files(arguments, written, std::move(other_inputs));
    return run_options;
}

}  // namespace cubesim::cli
