#include "studies/run/recording.hpp"

#include "traces/recorder.hpp"

namespace cubesim {

Timing simulate_and_record(const Soc& soc, const Program& program, const TimingOptions& options,
                           const std::optional<TraceOptions>& trace) {
    Recorder recorder(soc, program, trace ? trace->slice_limit : 0);
    Timing timing = simulate_program(soc, program, options, &recorder);
    timing.timeline = recorder.take();
    return timing;
}

}  // namespace cubesim
