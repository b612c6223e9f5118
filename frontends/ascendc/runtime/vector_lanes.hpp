// From the API's masks and strides to the lanes of an instruction.
#pragma once

#include "frontends/ascendc/include/ascendc/vector_calls.h"
#include "frontends/ascendc/runtime/core.hpp"

namespace cubesim::ascendc {

constexpr VectorOpcode opcode_of(calls::vector::Opcode opcode) { return static_cast<VectorOpcode>(opcode); }

/// Throws ProgramError unless it lies in UB.
Bytes offset_in_ub(Core& core, const calls::Operand& operand);
VectorOperand vector_operand(Core& core, const calls::vector::Strided& operand);

/// Gives `op`, which has its types and operands, the lanes that the call and the stored mask choose, and leaves that
/// mask as the call does. Returns false if there are none.
bool choose_lanes(VectorOp& op, const calls::vector::Lanes& lanes, VectorState& state);

/// So many lanes in all, from whole repeats at the operands' pitches.
void count_off(VectorOp& op, Elements count);

/// As many instructions as its repeats take.
void emit_repeats(Core& core, VectorOp op);

}  // namespace cubesim::ascendc
