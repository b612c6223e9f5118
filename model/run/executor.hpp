#pragma once

#include <map>
#include <span>

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/checked_program.hpp"

namespace cubesim {

struct ValueOptions {
    int threads = 0;  ///< 0 uses every core that this process may run on
    OverflowMode overflow = OverflowMode::inf_nan;
    HostIsa host_isa = best_host_isa();
    bool overwrites_inputs =
        false;  ///< those that a kernel writes to, as on a device; otherwise a plan gives it copies
};

/// Inputs that the host holds as equal parts in several places, by their regions. No transfer may span two parts.
using ListedInputs = std::map<std::size_t, std::span<const std::byte* const>>;

/// Runs the program through the modelled units, with core groups spread over host threads. `tensors` has the bytes of
/// each input and output region, by index; the other regions are allocated here. The NZ inputs that `plain`
/// lists are given as plain rows, and read as if they were blocked and padded with zeros. Throws ProgramError.
void execute_program(const CheckedProgram& program, std::vector<std::byte*> tensors, const ValueOptions& options,
                     std::span<const std::size_t> plain = {}, const ListedInputs& lists = {});

}  // namespace cubesim
