#pragma once

#include <string>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// Proves from a program's flags and barriers alone, whatever its timing, that no two instructions race, that every
/// flag is used in pairs, and that every byte of the output is written from bytes that were written themselves.
/// Throws a ProgramError that describes the first fault, with the lines of the instructions involved.
/// Otherwise returns, as sentences, whatever it had to assume.
std::vector<std::string> check_program(const Soc& soc, const Program& program);

}  // namespace cubesim
