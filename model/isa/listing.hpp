// Instructions as text, for listings, traces and error messages.
#pragma once

#include <span>
#include <string>

#include "model/isa/program.hpp"

namespace cubesim {

std::string_view name_of(Space space);
std::string_view mnemonic_of(const Instruction& instruction);

/// "L1:4096" or "x1+128"
std::string describe(const Address& address, std::span<const Region> regions);
std::string describe(const Instruction& instruction, std::span<const Region> regions);

/// Calls `print` with a line for each instruction. A SET followed at once by its WAIT is one SYNC.
void list_stream(Stream stream, std::span<const Region> regions, const std::function<void(std::string_view)>& print);

}  // namespace cubesim
