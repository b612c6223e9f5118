#pragma once

#include <optional>

#include "sim/simulator.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

/// Times the program as simulate_program does, and also fills Timing::timeline: with the pipes' use over time, and
/// given `trace`, with the slices that a trace or a waveform shows.
Timing simulate_and_record(const Soc& soc, const Program& program, const TimingOptions& options,
                           const std::optional<TraceOptions>& trace);

}  // namespace cubesim
