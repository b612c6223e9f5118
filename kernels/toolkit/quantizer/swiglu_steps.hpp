// Runs of vector instructions that several kernels share. They leave barriers to AiCore::orders_vector_ops.
#pragma once

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim::quantizer {

/// What the largest magnitude of a row becomes in int8.
constexpr float int8_peak = 127;

/// dst = gate / (exp(gate * -alpha) + 1). `dst` may be either of the others.
void silu(AiCore& core, AiCore::View dst, AiCore::View gate, AiCore::View scratch, float alpha = 1);

/// The library's ReduceMax of one row, which it overwrites: a repeat for each 64 lanes, and then over their results.
void reduce_peak(AiCore& core, AiCore::View peak, AiCore::View magnitudes);

/// Takes these groups of a row into `result`, one after another, in one instruction. A group is the lanes of one
/// repeat, of which the first `lanes` count.
void accumulate_groups(AiCore& core, VectorOpcode opcode, AiCore::View result, AiCore::View row, Span groups,
                       Elements lanes);

/// The same for all of the row from `first_group` on, which may be at most 255 whole groups and a ragged end.
void accumulate_row(AiCore& core, VectorOpcode opcode, AiCore::View result, AiCore::View row, Count first_group);

}  // namespace cubesim::quantizer
