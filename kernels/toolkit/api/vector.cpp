// The vector unit's operations.
#include <algorithm>

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {
namespace {

void require_in_ub(const TensorView& dst, const TensorView& src) {
    require_operands(dst.space() == Space::ub && src.space() == Space::ub, "the vector unit works in UB", dst, src);
}

void check_source(const VectorOp& op, const TensorView& dst, const TensorView& src) {
    require_in_ub(dst, src);
    require_operands((src.rows() == dst.rows() || src.rows() == 1) && (src.columns() == dst.columns() || src.spread),
                     "a source has the result's shape, is one such row, or comes from brcb()", dst, src);
    require_operands(src.dtype == dst.dtype || op.form() == VectorForm::convert, "only cast() changes the type", dst,
                     src);
}

/// With a repeat for each row. A single row serves them all.
VectorOperand operand_of(const TensorView& view) {
    const Bytes block_pitch = view.is_nz() ? view.height * block_bytes : block_bytes;
    return {.start = view.start().offset,
            .pitch = view.rows() == 1 ? 0 : view.pitch,
            .block_pitch = view.spread ? 0 : block_pitch};
}

}  // namespace

void AiCore::lanewise(VectorOp op, View dst, View a, View b, By by) {
    const Count rows = dst.rows();
    const Elements columns = dst.columns();
    bool has_gaps = !dst.is_dense();
    const auto source = [&](View src) {
        check_source(op, dst, src);
        has_gaps = has_gaps || !src.is_dense() || src.spread || src.rows() != rows;
        return operand_of(src);
    };
    require_in_ub(dst, a);
    op.to = dst.dtype;
    op.from = a.dtype;
    op.dst = operand_of(dst);
    if (reads_a(op.opcode)) op.a = source(a);
    if (reads_b(op.opcode)) op.b = source(b);

    // The vendor's library issues a VCOPY as a count of blocks, so its rows may be of any length.
    const Elements strip = by == By::repeats && op.form() == VectorForm::copy ? columns : lanes_per_repeat(op);
    if (by == By::fewest) {
        const bool can_repeat = std::max({op.dst.pitch, op.a.pitch, op.b.pitch}) <= max_repeat_pitch(op.form());
        by = has_gaps && can_repeat && ceil_div(columns, strip) < rows ? By::repeats : By::rows;
    }
    if (by == By::rows) {
        op.lanes = has_gaps ? columns : rows * columns;
        for (Count left = has_gaps ? rows : 1; left > 0; --left) {
            emit(op);
            for (VectorOperand* operand : {&op.dst, &op.a, &op.b}) operand->start += operand->pitch;
        }
    } else {
        op.repeats = rows;
        for (const Span lanes : cut(columns, strip)) {
            op.lanes = lanes.size;
            emit(op);
            op.dst.start += op.result_bytes() / block_bytes * op.dst.block_pitch;
            if (reads_a(op.opcode)) op.a.start += op.source_bytes() / block_bytes * op.a.block_pitch;
            if (reads_b(op.opcode)) op.b.start += op.source_bytes() / block_bytes * op.b.block_pitch;
        }
    }
    end_vector_op();
}

void AiCore::reduce(VectorOpcode opcode, View dst, View src) {
    require_in_ub(dst, src);
    require_operands(dst.dtype == src.dtype && dst.extent() == src.rows(),
                     "a reduction gives a vector with an element for each row", dst, src);
    emit(VectorOp{.opcode = opcode,
                  .to = dst.dtype,
                  .from = src.dtype,
                  .dst = {.start = dst.start().offset, .pitch = size_of(dst.dtype)},
                  .a = operand_of(src),
                  .lanes = src.columns(),
                  .repeats = src.rows()});
    end_vector_op();
}

TensorView AiCore::brcb(View dst, View src, VectorOpcode opcode) {
    const Count repeats = ceil_div(src.columns(), blocks_per_repeat);
    require_in_ub(dst, src);
    require_operands(dst.dtype == src.dtype && src.rows() == 1 && dst.pitch == block_bytes &&
                         dst.rows() >= repeats * blocks_per_repeat,
                     "brcb() needs a row of one block for each element of a vector, in whole eights", dst, src);
    emit(VectorOp{.opcode = opcode,
                  .to = dst.dtype,
                  .from = src.dtype,
                  .dst = {.start = dst.start().offset, .pitch = repeat_bytes},
                  .a = {.start = src.start().offset, .pitch = blocks_per_repeat * size_of(src.dtype)},
                  .lanes = repeat_bytes / size_of(dst.dtype),
                  .repeats = repeats});
    end_vector_op();
    return dst.rows({0, src.columns()}).broadcast();
}

void AiCore::broadcast_column(View dst, View column, View scratch) {
    const bool was_ordering = std::exchange(orders_vector_ops, true);
    if (dst.rows() == 1) {
        sync(Pipe::vector, Pipe::scalar, "token scale in UB");
        dup_through_register(dst, column);
    } else {
        for (const Span rows : cut(dst.rows(), scratch.rows()))
            vcopy(dst.rows(rows), brcb(scratch, column.columns(rows)));
    }
    orders_vector_ops = was_ordering;
}

void AiCore::dup_through_register(View dst, View value) {
    get_value(Register::token, value);
    sync(Pipe::scalar, Pipe::vector, "token scale in register");
    dup(dst, Register::token);
}

}  // namespace cubesim
