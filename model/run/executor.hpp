#pragma once

#include <span>

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

struct ValueOptions {
    int threads = 0;  ///< 0 uses every core that this process may run on
    OverflowMode overflow = OverflowMode::inf_nan;
    HostIsa host_isa = best_host_isa();
};

/// Runs the program through the modelled units, with core groups spread over host threads. `tensors` has the bytes of
/// each input and output region, by index; the other regions are allocated here. Throws ProgramError.
void execute_program(const Soc& soc, const Program& program, std::vector<std::byte*> tensors,
                     const ValueOptions& options);

}  // namespace cubesim
