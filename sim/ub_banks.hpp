// UB's banks. Consecutive blocks lie in consecutive bank groups, and each group has a bank for every 64 KiB.
#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

/// The mean time that a repeat needs to reach its operands: 1 without a conflict. The chip must have bank groups.
Cycles bank_cycles_per_repeat(const VectorOp& op, const Soc& soc);

}  // namespace cubesim
