#include "device/timing.hpp"

#include "base/numbers/float_environment.hpp"
#include "traces/activity_recorder.hpp"
#include "traces/slice_recorder.hpp"
#include "traces/trace_scope.hpp"

namespace cubesim {

Timing simulate_timing(const Plan& plan, TimingOptions options, Observer* observer) {
    options.static_graph &= plan.gains_from_static_graph();
    options.warm_code &= plan.keeps_code_warm();
    return simulate_program(plan.soc, plan.program(), options, observer);
}

Timing simulate_and_record(const Plan& plan, const TimingOptions& options, const std::optional<TraceOptions>& trace) {
    const Program program = plan.program();
    const DefaultFloatEnvironment environment;
    ActivityRecorder activity(plan.soc.clock_mhz, trace ? trace->window : TimeWindow{});
    Timing timing = simulate_timing(plan, options, &activity);
    Timeline& timeline = timing.timeline;
    timeline.launches = activity.take();
    timeline.main_launch = program.main_launch;
    if (!trace) return timing;

    // Only the whole run tells which cores to trace. It is deterministic, so a repeat gives their slices.
    timeline.options = *trace;
    if (program.sources) timeline.sources = program.sources();
    choose_trace_scope(timeline);
    SliceRecorder slices(timeline, plan.soc.clock_mhz, program.regions);
    simulate_timing(plan, options, &slices);
    return timing;
}

}  // namespace cubesim
