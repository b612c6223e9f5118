#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// Proves from a program's flags alone, whatever its timing, that no two pipes or cores race, that every flag is
/// used in pairs, and that every byte of the output is written from bytes that were written themselves.
/// Throws a ProgramError that describes the first fault.
void check_program(const Soc& soc, const Program& program);

}  // namespace cubesim
