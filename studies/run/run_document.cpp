#include "studies/run/run_document.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/numbers/float_environment.hpp"
#include "studies/run/bound.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {
namespace {

Json buffers_json(const Summary& summary) {
    Json buffers = Json::array();
    for (const auto& [name, used, capacity] : summary.buffers)
        buffers.push_back({{"name", name}, {"used", used}, {"capacity", capacity}});
    return buffers;
}

struct ValueJson {
    Json operator()(bool flag) const { return flag; }
    Json operator()(std::int64_t size) const { return size; }
    Json operator()(double number) const { return number; }
    Json operator()(const Shape& sizes) const { return sizes; }
    template <class Named>
    Json operator()(const Named& value) const {
        return to_text(value);
    }
};

Json traffic_json(const Traffic& traffic) {
    return {{"dram_read", traffic.dram_read},     {"dram_written", traffic.dram_written},
            {"l2_read", traffic.l2_read},         {"l2_written", traffic.l2_written},
            {"l1_written", traffic.l1_written},   {"l0a_written", traffic.l0a_written},
            {"l0b_written", traffic.l0b_written}, {"l0c_read", traffic.l0c_read},
            {"ub_written", traffic.ub_written}};
}

/// Each pipe's use over time, for the critical core and those in its group.
Json activity_json(const Timing& timing) {
    const LaunchActivity& launch = timing.timeline.launches[timing.timeline.main_launch];
    Json tracks = Json::array();
    for (const CoreActivity& core : launch.cores) {
        for (const Pipe pipe : all_pipes) {
            if (core.group != launch.critical_group || core.busy[pipe].empty()) continue;
            std::vector<long> percent;
            for (const float busy : core.busy[pipe]) percent.push_back(std::lround(100 * busy));
            tracks.push_back({{"core", core.name}, {"pipe", name_of(pipe)}, {"busy_pct", percent}});
        }
    }
    return {{"bin_us", launch.bin_us}, {"tracks", tracks}};
}

Json timing_json(const RunResult& run, double macs) {
    const Plan& plan = *run.plan;
    const Timing& timing = *run.timing;
    const Throughput rates = throughput_of(timing, macs);
    Json causes = Json::array();
    for (const Cause cause : all_causes)
        causes.push_back({{"cause", name_of(cause)}, {"meaning", meaning_of(cause)}, {"us", timing.time_on(cause)}});
    Json penalties = Json::array();
    for (const Penalty penalty : timing.notable_penalties()) {
        const auto& [name, meaning, cure] = description_of(penalty);
        penalties.push_back({{"cause", name}, {"meaning", meaning}, {"us", timing.time_on(penalty)}, {"cure", cure}});
    }
    Json conversions = Json::array();
    for (const auto& [name, duration_us] : timing.conversions)
        conversions.push_back({{"name", name}, {"duration_us", duration_us}});
    Json result{{"duration_us", timing.duration_us},
                {"interval_us", interval_of(plan, timing)},
                {"total_us", timing.total_us()},
                {"total_interval_us", total_interval_of(plan, timing)},
                {"conversions", conversions},
                {"typical_error_pct", plan.accuracy_class().error_pct},
                {"tops", rates.tops},
                {"peak_tops", peak_tops_of(plan)},
                {"gb_s", rates.gb_s},
                {"peak_gb_s", plan.soc.dram_peak_gb_s},
                {"bound", name_of(timing.bound())},
                {"bound_text", bound_text(timing, plan.soc)},
                {"critical_core", timing.critical_core},
                {"time_by_cause", causes},
                {"penalties", penalties},
                {"counters", counters_json(timing.counters)},
                {"l2_hit_rate", timing.traffic.l2_hit_rate()},
                {"bytes", traffic_json(timing.traffic)},
                {"caveats", run.caveats}};
    if (!timing.timeline.launches.empty()) result["activity"] = activity_json(timing);
    if (timing.timeline.omitted_slices > 0) result["trace_note"] = omission_note(timing.timeline);
    return result;
}

}  // namespace

Json values_json(const Values& values) {
    Json fields = Json::object();
    for (const auto& [name, value] : values) fields[name] = std::visit(ValueJson{}, value);
    return fields;
}

Json tiling_json(const Summary& summary) {
    Json fields{{"path", summary.path}, {"kernel", summary.kernel}, {"block_dim", summary.cores}};
    for (const auto& [name, value] : summary.tiling) fields[name] = value;
    fields["vendors"] = summary.vendors ? 1 : 0;
    fields["reason"] = summary.reason;
    return fields;
}

Json counters_json(const Counters& counters) {
    Json fields{{"block_dim", counters.block_dim}, {"mix_block_dim", counters.mix_block_dim}};
    for (const CounterColumn& column : counter_columns()) fields[column.key] = counters.*column.member;
    fields["mac_ratio"] = counters.mac_us == 0 ? 0 : counters.mac_us / counters.aicore_time_us;
    return fields;
}

Json findings_json(const OutputFindings& findings) {
    Json fields{{"elements", findings.elements}, {"saturated", findings.saturated}, {"nan", findings.nan}};
    if (findings.nan > 0) fields["nan_origin"] = findings.nan_origin;
    if (!findings.caveat.empty()) fields["caveat"] = findings.caveat;
    return fields;
}

Json plan_document(const char* command, const Plan& plan, const std::vector<std::string>& warnings) {
    Json document = new_document(command);
    document.update({{"soc", plan.soc.name},
                     {"op", plan.operator_name},
                     {"title", plan.summary().title},
                     {"grade", grade_of(plan.value_caveat)},
                     {"problem", values_json(plan.fields())},
                     {"warnings", warnings}});
    return document;
}

Json tiling_document(const SharedPlan& plan) {
    const Summary summary = plan->summary();
    Json document = plan_document("tiling", *plan, LoadedPlan{plan}.warnings());
    document.update(tiling_json(summary));
    document["buffers"] = buffers_json(summary);
    Json& launches = document["launches"];
    for (const Launch& launch : plan->program().launches) launches.push_back(launch.name);
    return document;
}

Json run_document(const RunResult& run) {
    const DefaultFloatEnvironment environment;
    const Summary summary = run.plan->summary();
    Json document = plan_document("run", *run.plan, run.warnings);
    document["tiling"] = tiling_json(summary);
    document["buffers"] = buffers_json(summary);
    if (run.timing) document.update(timing_json(run, summary.macs));
    if (run.findings) document["output"] = findings_json(*run.findings);
    if (run.checked) document["checked"] = true;
    if (!run.assumed.empty()) document["assumed"] = run.assumed;
    return document;
}

}  // namespace cubesim
