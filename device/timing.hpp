// How long a plan takes.
#pragma once

#include <optional>

#include "kernels/plan.hpp"
#include "sim/simulator.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

Timing simulate_timing(const Plan& plan, TimingOptions options = {}, Observer* observer = nullptr);

/// Also fills Timing::timeline: with the pipes' use over time, and given `trace`, with the slices that a trace or a
/// waveform shows.
Timing simulate_and_record(const Plan& plan, const TimingOptions& options, const std::optional<TraceOptions>& trace);

}  // namespace cubesim
