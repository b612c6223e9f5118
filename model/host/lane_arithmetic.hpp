// The host's loops for the rows of vector_opcodes.hpp.
#pragma once

#include "base/host/host_isa.hpp"
#include "model/isa/instructions/vector.hpp"

namespace cubesim {

/// Lanes that follow one another in the host's memory. No result lands on a later lane of a source.
struct LaneRun {
    std::byte* dst;
    const std::byte* a;
    const std::byte* b;
    Elements lanes;
};

/// The repeats of an instruction, where each is such a run.
struct LaneRuns {
    LaneRun first;
    Count repeats = 1;
    Bytes dst_pitch = 0;
    Bytes a_pitch = 0;
    Bytes b_pitch = 0;
    std::uint32_t scalar = 0;  ///< the bits of an integer lane, or of a float32
};

constexpr bool is_arithmetic(VectorForm form) {
    return form == VectorForm::unary || form == VectorForm::binary || form == VectorForm::with_scalar ||
           form == VectorForm::reduce;
}

/// The vendor's manual says that each partial sum of float16 saturates.
inline float as_partial_sum(float exact) {
    return std::isfinite(exact) ? Float16::widen(Float16::round(exact, OverflowMode::saturate)) : exact;
}

/// Applies the opcode's row of the table. Lanes of float16 come widened, and their results are still to be rounded.
void apply_opcode(VectorOpcode opcode, HostIsa isa, DType dtype, const LaneRuns& runs);

}  // namespace cubesim
