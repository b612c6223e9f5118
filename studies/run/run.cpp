#include "studies/run/run.hpp"

#include <deque>

#include "base/files/output_files.hpp"
#include "base/files/tensor_file.hpp"
#include "base/numbers/float_environment.hpp"
#include "studies/run/confidence.hpp"
#include "traces/chrome_trace.hpp"
#include "traces/profile_writer.hpp"
#include "traces/waveform.hpp"

namespace cubesim {
namespace {

Timing time_for(const Plan& plan, const RunOrder& order) {
    const bool traced = !order.trace.empty() || !order.vcd.empty();
    if (!traced && !order.with_activity) {
        Timing timing = simulate_timing(plan, order.timing);
        if (timing.bound() != Cause::dram) return timing;  // otherwise bound_text() needs each core's activity
    }
    return simulate_and_record(plan, order.timing, traced ? std::optional(order.tracing) : std::nullopt);
}

void write_run_files(const RunResult& result, const RunOrder& order) {
    const Plan& plan = *result.plan;
    std::deque<std::string> texts;
    std::vector<OutputFile> files;
    const auto add = [&](const std::filesystem::path& path, std::string text, std::string_view rest = "") {
        files.push_back({path, {texts.emplace_back(std::move(text)), rest}});
    };
    for (const auto& [slot, path] : order.outputs) {
        const Tensor& output = result.outputs[slot];
        add(path, tensor_file_header(path, output), output.chars());
    }
    if (!order.trace.empty())
        add(order.trace,
            chrome_trace(result.timing->timeline, fmt::format("{}: {}", plan.soc.name, plan.summary().title)));
    if (!order.vcd.empty()) add(order.vcd, waveform_of(result.timing->timeline));
    if (!order.profile.empty()) {
        add(order.profile, profile_header() + profile_row({plan.soc, plan.launch_description(), *result.timing,
                                                           order.timing.static_graph, order.timing.warm_weights,
                                                           order.timing.warm_code}));
    }
    replace_files(files);
}

}  // namespace

Throughput throughput_of(const Timing& timing, double macs) {
    const auto bytes = static_cast<double>(timing.traffic.dram_read + timing.traffic.dram_written);
    return {2 * macs / timing.duration_us / 1e6, bytes / timing.duration_us / 1e3};
}

RunResult run(const LoadedPlan& call, const RunOrder& order) {
    const DefaultFloatEnvironment environment;
    if (order.needs_timing() && !order.timed)
        throw InputError("a trace, a waveform or a profile needs timing: leave out --no-timing");
    for (const auto& [slot, path] : order.outputs) require_tensor_output_name(path);

    const Plan& plan = *call.plan;
    RunResult result{call.plan, call.warnings(), order.checked};
    if (order.checked) result.assumed = check_hazards(plan);
    if (!call.inputs.empty() || !order.outputs.empty()) result.outputs = call.compute(order.values);
    if (!result.outputs.empty()) result.findings = output_findings(call, result.outputs.begin()->second);
    if (order.timed) {
        result.timing = time_for(plan, order);
        result.caveats = timing_caveats(plan, result.timing->traffic);
    }
    write_run_files(result, order);
    return result;
}

}  // namespace cubesim
