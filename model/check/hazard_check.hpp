#pragma once

#include <string>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// Bytes of an allocation that are uninitialized, or were computed from such bytes.
struct PoisonRun {
    std::size_t region;
    Bytes first;
    Bytes end;
    Count line = 0;  ///< that first read such bytes, if that is known
};

/// Proves from a program's flags and barriers alone, whatever its timing, that no two instructions race, that every
/// flag is used in pairs, and that every byte of the output is written from bytes that were written themselves.
/// Throws a ProgramError that describes the first fault, with the lines of the instructions involved.
/// Otherwise returns, as sentences, whatever it had to assume. Poison may reach an allocation: `poison` says where it
/// is beforehand, and afterwards where it is then. Without that list, the sentences name the first of it.
std::vector<std::string> check_program(const Soc& soc, const Program& program,
                                       std::vector<PoisonRun>* poison = nullptr);

}  // namespace cubesim
