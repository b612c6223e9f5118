// What each instruction does to the bits. The caller has checked that it is legal.
#pragma once

#include <optional>

#include "model/host/fractal_layout.hpp"
#include "model/host/lane_arithmetic.hpp"
#include "model/units/core_state.hpp"

namespace cubesim {

// transfers.cpp
void execute(const Copy& op, CoreState& core);
void execute(const Nd2Nz& op, CoreState& core);
void execute(const Fill& op, CoreState& core);
/// An atomic add. Integers wrap. The last element may be cut short, and then only the bytes that are there change.
void add_elements(DType dtype, std::byte* dst, const std::byte* src, Bytes bytes, OverflowMode mode);

// l1_loads.cpp
void execute(const Load2d& op, CoreState& core);
void execute(const Load3d& op, CoreState& core);
void execute(const LoadTable& op, CoreState& core);
/// One repeat of a LOAD2D. The fractals of a transposed tile go to `dst` at `pitch`.
void load_tile(HostIsa isa, Space space, std::optional<DType> transposed, std::byte* dst, Bytes pitch,
               const std::byte* src);

// cube.cpp
void execute(const Mmad& op, CoreState& core);
void execute(const BiasToL0c& op, CoreState& core);
constexpr std::int64_t largest_product = 128 * 128;
/// Returns a bound on their magnitude. Sums that start from zero are left for the product to overwrite.
std::int64_t start_sums(const Mmad& op, CoreState& core);
void bound_sums(const Mmad& op, CoreState& core, std::int64_t bound);

// fixpipe.cpp
void execute(const Fixpipe& op, CoreState& core);
void execute(const L0cToUb& op, CoreState& core);

// vector_unit.cpp
void execute(const VectorOp& op, CoreState& core);
/// What a VectorOp with no mask, index or total does to its repeats, done to these runs.
void compute_lanes(const VectorOp& op, const LaneRuns& runs, CoreState& core);
void execute(const Gather& op, CoreState& core);
/// Throws ProgramError if an offset leads outside the bytes that the instruction states.
void execute(const GatherAt& op, CoreState& core);

// scalar_unit.cpp
void execute(const ScalarLoad& op, CoreState& core);
void execute(const ScalarStore& op, CoreState& core);
void execute(const ScalarOp& op, CoreState& core);
/// A scalar as an element of `dtype`: a float is rounded, and an integer keeps its low bits.
std::uint64_t element_bits(DType dtype, const Scalar& operand, const CoreState& core);
inline void execute(const ScalarFlush& /*op*/, CoreState& /*core*/) {}
inline void execute(const ScalarWork& /*op*/, CoreState& /*core*/) {}

/// Within a core, the order of the stream satisfies every flag and barrier.
void execute(const OnlyOrders auto& /*op*/, CoreState& /*core*/) {}

/// The bytes of 16 sums: one row of a strip of L0C.
constexpr Bytes sum_row_bytes = fractal_rows * sum_bytes;

/// Where row `row` of the strip that holds `column` starts, in a block of `rows`.
constexpr Bytes sum_row_offset(Elements rows, Elements row, Elements column) {
    return (column / fractal_rows * round_up(rows, fractal_rows) + row) * sum_row_bytes;
}

/// Where C2UB puts one row of one strip.
constexpr Bytes converted_row_offset(const L0cToUb& op, Count strip, Elements row) {
    const Bytes row_bytes = round_up(fractal_rows * size_of(op.conversion.to), data_block_bytes);
    return op.dst + (strip * op.rows + row) * row_bytes + op.half * fractal_rows;
}

}  // namespace cubesim
