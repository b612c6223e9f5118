#include "studies/run/recording.hpp"

#include "base/numbers/float_environment.hpp"
#include "traces/activity_recorder.hpp"
#include "traces/slice_recorder.hpp"
#include "traces/trace_scope.hpp"

namespace cubesim {

Timing simulate_and_record(const Soc& soc, const Program& program, const TimingOptions& options,
                           const std::optional<TraceOptions>& trace) {
    const DefaultFloatEnvironment environment;
    ActivityRecorder activity(soc.clock_mhz, trace ? trace->window : TimeWindow{});
    Timing timing = simulate_program(soc, program, options, &activity);
    Timeline& timeline = timing.timeline;
    timeline.launches = activity.take();
    timeline.main_launch = program.main_launch;
    if (!trace) return timing;

    // Only the whole run tells which cores to trace. It is deterministic, so a repeat gives their slices.
    timeline.options = *trace;
    choose_trace_scope(timeline);
    SliceRecorder slices(timeline, soc.clock_mhz, program.regions);
    simulate_program(soc, program, options, &slices);
    return timing;
}

}  // namespace cubesim
