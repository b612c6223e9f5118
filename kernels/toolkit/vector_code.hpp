// The vector unit's instructions as the epilogues use them. Operands are offsets in UB, and float32 unless named.
#pragma once

#include <limits>

#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

class VectorCode {
public:
    explicit VectorCode(Assembler& code) : code_(code) {}

    void barrier() { code_.barrier(Pipe::vector); }

    void cast(Bytes dst, DType to, Bytes src, DType from, Elements count) {
        code_.emit(
            VectorOp{.opcode = VectorOpcode::cast, .to = to, .from = from, .dst = {dst}, .a = {src}, .lanes = count});
    }
    void mul(Bytes dst, Bytes a, Bytes b, Elements count) { mul({dst}, {a}, {b}, count, 1); }
    void mul(VectorOperand dst, VectorOperand a, VectorOperand b, Elements lanes, Count repeats) {
        code_.emit(
            VectorOp{.opcode = VectorOpcode::mul, .dst = dst, .a = a, .b = b, .lanes = lanes, .repeats = repeats});
    }
    void add(Bytes dst, Bytes a, Bytes b, Elements count) {
        code_.emit(VectorOp{.opcode = VectorOpcode::add, .dst = {dst}, .a = {a}, .b = {b}, .lanes = count});
    }
    void mul_by_scale(Bytes values, Elements count) {
        code_.emit(VectorOp{
            .opcode = VectorOpcode::muls, .scalar = Register::scale, .dst = {values}, .a = {values}, .lanes = count});
    }
    /// The library's way of moving floats. It is a real addition, which turns -0 into +0.
    void add_zero(Bytes dst, Bytes src, Elements count) {
        code_.emit(VectorOp{.opcode = VectorOpcode::adds, .dst = {dst}, .a = {src}, .lanes = count});
    }
    void fill(Bytes dst, Register scalar, Elements count) {
        code_.emit(VectorOp{.opcode = VectorOpcode::dup, .scalar = scalar, .dst = {dst}, .lanes = count});
    }

    /// Fills block i of `dst` with `column[i]`, for `rows` rounded up to a multiple of eight.
    void spread_over_blocks(Bytes dst, Bytes column, Count rows) {
        code_.emit(VectorOp{.opcode = VectorOpcode::brcb,
                            .dst = {dst, vector_lanes * float_bytes},
                            .a = {column, block_bytes},
                            .lanes = vector_lanes,
                            .repeats = ceil_div(rows, floats_per_block)});
    }

    /// The scalar unit reads the float at `value`, and so must already have waited for it.
    void fill_through_register(Bytes dst, Bytes value, Elements count);

    /// Fills row i of `dst` with `column[i]`; `width` is whole blocks. `scratch` has a block for each of
    /// `scratch_rows`, a multiple of 8, and more rows than that are taken in parts.
    void broadcast_column(Bytes dst, Bytes column, Bytes scratch, Count rows, Elements width,
                          Count scratch_rows = std::numeric_limits<std::int32_t>::max());

private:
    Assembler& code_;
};

}  // namespace cubesim
