#include "studies/run/run.hpp"

#include <deque>

#include "base/files/output_files.hpp"
#include "base/files/tensor_file.hpp"
#include "base/numbers/float_environment.hpp"
#include "kernels/toolkit/int4.hpp"
#include "studies/run/confidence.hpp"
#include "traces/chrome_trace.hpp"
#include "traces/profile_writer.hpp"
#include "traces/waveform.hpp"

namespace cubesim {
namespace {

Timing time_for(const Plan& plan, const RunOptions& run_options) {
    const bool traced = !run_options.trace.empty() || !run_options.vcd.empty();
    if (!traced && !run_options.with_activity) {
        Timing timing = simulate_timing(plan, run_options.timing);
        if (timing.bound() != Cause::dram) return timing;  // otherwise bound_text() needs each core's activity
    }
    return simulate_and_record(plan, run_options.timing, traced ? std::optional(run_options.tracing) : std::nullopt);
}

void write_run_files(const RunResult& result, const RunOptions& run_options) {
    const Plan& plan = *result.plan;
    std::deque<std::string> texts;
    std::deque<Tensor> arrays;
    std::vector<OutputFile> files;
    const auto add = [&](const std::filesystem::path& path, std::string text, std::string_view rest = "") {
        files.push_back({path, {texts.emplace_back(std::move(text)), rest}});
    };
    for (const auto& [slot, path] : run_options.outputs) {
        const Tensor& output = arrays.emplace_back(without_int4(result.outputs[slot]));
        const std::string header = tensor_file_header(path, output);
        add(path, header, (header.empty() ? result.outputs[slot] : output).chars());
    }
    if (!run_options.trace.empty())
        add(run_options.trace,
            chrome_trace(result.timing->timeline, fmt::format("{}: {}", plan.soc.name, plan.summary().title)));
    if (!run_options.vcd.empty()) add(run_options.vcd, waveform_of(result.timing->timeline));
    if (!run_options.profile.empty()) {
        add(run_options.profile,
            profile_header() +
                profile_row({plan.soc, plan.launch_description(), *result.timing, run_options.timing.static_graph,
                             run_options.timing.warm_weights, run_options.timing.warm_code}));
    }
    replace_files(files);
}

}  // namespace

double peak_tops_of(const Plan& plan) {
    const TensorUse* x1 = plan.use_of("x1");
    const DType operands = x1 != nullptr && x1->dtype == DType::int4 ? DType::int4 : DType::int8;
    return plan.soc.peak_tops() * macs_per_cycle(operands) / macs_per_cycle(DType::int8);
}

Throughput throughput_of(const Timing& timing, double macs) {
    const auto bytes = static_cast<double>(timing.traffic.dram_read + timing.traffic.dram_written);
    return {2 * macs / timing.duration_us / 1e6, bytes / timing.duration_us / 1e3};
}

RunResult run(const LoadedPlan& call, const RunOptions& run_options) {
    const DefaultFloatEnvironment environment;
    if (run_options.needs_timing() && !run_options.timed)
        throw InputError("a trace, a waveform or a profile needs timing: leave out --no-timing");
    for (const auto& [slot, path] : run_options.outputs) require_tensor_output_name(path);

    const Plan& plan = *call.plan;
    RunResult result{call.plan, call.warnings(), run_options.checked};
    if (run_options.checked) result.assumed = check_hazards(plan);
    if (!call.inputs.empty() || !run_options.outputs.empty()) result.outputs = call.compute(run_options.values);
    if (!result.outputs.empty()) result.findings = output_findings(call, result.outputs.begin()->second);
    if (run_options.timed) {
        result.timing = time_for(plan, run_options);
        result.caveats = timing_caveats(plan, result.timing->traffic);
    }
    write_run_files(result, run_options);
    return result;
}

}  // namespace cubesim
