#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"
#include "sim/options.hpp"
#include "traces/observer.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// Times each launch of the program, in order. Deterministic, and safe to call from several threads, which take turns.
/// Throws ProgramError for a deadlock, and whatever check_interrupt() throws.
Timing simulate_program(const Soc& soc, const Program& program, const TimingOptions& options = {},
                        Observer* observer = nullptr);

}  // namespace cubesim
