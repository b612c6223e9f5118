#pragma once

#include <span>

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

class ProgramMemo;

struct ValueOptions {
    int threads = 0;  ///< 0 uses every core that this process may run on
    OverflowMode overflow = OverflowMode::inf_nan;
    HostIsa host_isa = best_host_isa();
    ProgramMemo* memo = nullptr;  ///< from a caller that runs this one program many times
};

/// Runs the program through the modelled units, with core groups spread over host threads. `tensors` has the bytes of
/// each input and output region, by index; the other regions are allocated here. The NZ inputs that `plain`
/// lists are given as plain rows, and read as if they were blocked and padded with zeros. Throws ProgramError.
void execute_program(const Soc& soc, const Program& program, std::vector<std::byte*> tensors,
                     const ValueOptions& options, std::span<const std::size_t> plain = {});

}  // namespace cubesim
