#include "studies/run/run_document.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/quant_matmul/tiling_rules.hpp"
#include "studies/run/confidence.hpp"
#include "traces/chrome_trace.hpp"

namespace cubesim {
namespace {

Json buffers_json(const Job& job) {
    const TilerCase launched = job.launched();
    Json buffers = Json::array();
    for (const auto& [name, used, capacity] : buffer_use(launched, with_fitting_l0c(launched, job.choice.tiling))) {
        buffers.push_back({{"name", name}, {"used", used}, {"capacity", capacity}});
    }
    return buffers;
}

Json traffic_json(const Traffic& traffic) {
    return {{"dram_read", traffic.dram_read},     {"dram_written", traffic.dram_written},
            {"l2_read", traffic.l2_read},         {"l2_written", traffic.l2_written},
            {"l1_written", traffic.l1_written},   {"l0a_written", traffic.l0a_written},
            {"l0b_written", traffic.l0b_written}, {"l0c_read", traffic.l0c_read},
            {"ub_written", traffic.ub_written}};
}

/// Each pipe's use over time, for the critical core and those in its group.
Json activity_json(const Timing& timing) {
    const auto group_of = [](const std::string& core) { return core.substr(0, core.find('.')); };
    Json tracks = Json::array();
    for (const CoreActivity& core : timing.timeline.cores) {
        for (const Pipe pipe : all_pipes) {
            if (group_of(core.name) != group_of(timing.critical_core) || core.busy[pipe].empty()) continue;
            std::vector<long> percent;
            for (const float busy : core.busy[pipe]) percent.push_back(std::lround(100 * busy));
            tracks.push_back({{"core", core.name}, {"pipe", name_of(pipe)}, {"busy_pct", percent}});
        }
    }
    return {{"bin_us", timing.timeline.bin_us}, {"tracks", tracks}};
}

Json timing_json(const Job& job, const TimingOptions& options, const Timing& timing) {
    Json causes = Json::array();
    for (const Cause cause : all_causes)
        causes.push_back({{"cause", name_of(cause)}, {"meaning", meaning_of(cause)}, {"us", timing.time_on(cause)}});
    Json conversions = Json::array();
    for (const auto& [name, duration_us] : timing.conversions)
        conversions.push_back({{"name", name}, {"duration_us", duration_us}});
    Json result{{"duration_us", timing.duration_us},
                {"total_us", timing.total_us()},
                {"conversions", conversions},
                {"typical_error_pct", accuracy_class_of(job.problem, job.soc).error_pct},
                {"tops", 2 * job.problem.macs() / timing.duration_us / 1e6},
                {"peak_tops", job.soc.peak_tops()},
                {"gb_s", (timing.traffic.dram_read + timing.traffic.dram_written) / timing.duration_us / 1e3},
                {"peak_gb_s", job.soc.dram_peak_gb_s},
                {"bound", name_of(timing.bound())},
                {"critical_core", timing.critical_core},
                {"time_by_cause", causes},
                {"counters", counters_json(timing.counters)},
                {"l2_hit_rate", timing.traffic.l2_hit_rate()},
                {"bytes", traffic_json(timing.traffic)},
                {"caveats", timing_caveats(job, options, timing.traffic)}};
    if (!timing.timeline.cores.empty()) result["activity"] = activity_json(timing);
    if (timing.timeline.omitted_slices > 0) result["trace_note"] = omission_note(timing.timeline);
    return result;
}

}  // namespace

Json problem_json(const Problem& problem) {
    return {{"m", problem.m},
            {"k", problem.k},
            {"n", problem.n},
            {"batch", problem.x1_batch},
            {"x2_batch", problem.x2_batch},
            {"transpose_x1", problem.transpose_x1},
            {"transpose_x2", problem.transpose_x2},
            {"x2_format", name_of(problem.x2_format)},
            {"out_dtype", name_of(problem.out_dtype)},
            {"x2_scale_dtype", name_of(problem.x2_scale_dtype)},
            {"bias_dtype", problem.bias_dtype ? name_of(*problem.bias_dtype) : "none"},
            {"per_token", problem.per_token},
            {"per_tensor", !problem.per_channel},
            {"batched_bias", problem.batched_bias}};
}

std::string problem_text(const Problem& problem) {
    std::string text = fmt::format("m {}, k {}, n {}", problem.m, problem.k, problem.n);
    if (problem.batches() > 1) text += fmt::format(", batch {}", fmt::join(problem.out_batch(), "x"));
    for (const auto& [applies, trait] : {std::pair{problem.transpose_x1, "x1 transposed"},
                                         {problem.transpose_x2, "x2 transposed"},
                                         {problem.x2_format == Format::nd, "ND weight"},
                                         {problem.per_token, "per-token"},
                                         {!problem.per_channel, "per-tensor"}}) {
        if (applies) text += fmt::format(", {}", trait);
    }
    if (problem.bias_dtype) text += fmt::format(", {} bias", name_of(*problem.bias_dtype));
    return fmt::format("{}, {} out", text, name_of(problem.out_dtype));
}

Json tiling_json(const TilingChoice& choice) {
    Json fields{{"path", name_of(choice.path)},
                {"kernel", name_of(choice.tiling.kernel)},
                {"block_dim", choice.tiling.used_cores}};
    for (const TilingField& field : tiling_fields()) fields[field.name] = choice.tiling.*field.member;
    fields["vendors"] = choice.vendors ? 1 : 0;
    fields["reason"] = choice.reason;
    return fields;
}

Json counters_json(const Counters& counters) {
    Json fields{{"block_dim", counters.block_dim}, {"mix_block_dim", counters.mix_block_dim}};
    for (const CounterColumn& column : counter_columns()) fields[column.key] = counters.*column.member;
    fields["mac_ratio"] = counters.mac_us / counters.aicore_time_us;
    return fields;
}

Json job_document(const char* command, const Job& job) {
    Json document = new_document(command);
    document.update({{"soc", job.soc.name},
                     {"title", problem_text(job.problem)},
                     {"problem", problem_json(job.problem)},
                     {"warnings", job.mistakes}});
    for (const std::string& warning : job.warnings) document["warnings"].push_back(warning);
    return document;
}

Json tiling_document(const Job& job) {
    Json document = job_document("tiling", job);
    document.update(tiling_json(job.choice));
    document["buffers"] = buffers_json(job);
    Json& launches = document["launches"];
    for (const Launch& launch : job.program().launches) launches.push_back(launch.name);
    return document;
}

Json run_document(const Job& job, const TimingOptions& options, const Timing* timing) {
    Json document = job_document("run", job);
    document["tiling"] = tiling_json(job.choice);
    document["buffers"] = buffers_json(job);
    if (timing != nullptr) document.update(timing_json(job, options, *timing));
    return document;
}

}  // namespace cubesim
