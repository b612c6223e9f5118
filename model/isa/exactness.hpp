// Which instructions give the device's bits, and which only come within a tolerance of them.
#pragma once

#include "model/isa/instruction.hpp"

namespace cubesim {

/// Why a device's result may differ from ours, or nothing if it cannot.
inline std::string_view why_inexact(const Instruction& instruction) {
    if (const auto* mmad = std::get_if<Mmad>(&instruction); mmad != nullptr && is_float(mmad->operands))
        return "the order and rounding of the cube's float sums are not published, so a device's sums may differ by up "
               "to k x 2^-23 of the sum of the products' magnitudes";
    if (const auto* op = std::get_if<VectorOp>(&instruction); op != nullptr && row_of(op->opcode).tolerance > 0)
        return "a device rounds DIV, EXP, LN and SQRT in ways that are not published, so their last bits may differ";
    return {};
}

}  // namespace cubesim
