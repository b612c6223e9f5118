// The vector unit's operations.
#include <algorithm>

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {
namespace {

void require_in_ub(const TensorView& dst, const TensorView& src) {
    require_operands(dst.space() == Space::ub && src.space() == Space::ub, "the vector unit works in UB", dst, src);
}

void check_source(VectorForm form, const TensorView& dst, const TensorView& src) {
    require_in_ub(dst, src);
    require_operands((src.stored_rows.size == dst.stored_rows.size || src.stored_rows.size == 1) &&
                         (src.stored_columns.size == dst.stored_columns.size || src.spread),
                     "a source has the result's shape, is one such row, or comes from brcb()", dst, src);
    require_operands(src.dtype == dst.dtype || form == VectorForm::convert, "only cast() changes the type", dst, src);
}

/// With a repeat for each row. A single row serves them all.
VectorOperand operand_of(const TensorView& view) {
    return {.start = view.start().offset,
            .pitch = view.stored_rows.size == 1 ? 0 : view.pitch,
            .block_pitch = view.spread ? 0 : view.block_pitch()};
}

}  // namespace

[[gnu::flatten]] void AiCore::lanewise(Lanewise what, View dst, View a, View b, By by) {
    const VectorForm form = row_of(what.opcode).form;
    const Count rows = dst.stored_rows.size;
    const Elements columns = dst.stored_columns.size;
    require_in_ub(dst, a);
    const VectorOperand result = operand_of(dst);
    const auto source = [&](View src) {
        if (&src == &dst) return result;
        check_source(form, dst, src);
        return operand_of(src);
    };
    const VectorOp op{.opcode = what.opcode,
                      .to = dst.dtype,
                      .from = a.dtype,
                      .rounding = what.rounding,
                      .scalar = what.scalar,
                      .dst = result,
                      .a = reads_a(what.opcode) ? source(a) : VectorOperand{},
                      .b = reads_b(what.opcode) ? source(b) : VectorOperand{},
                      .lanes = rows * columns};
    const auto is_flat = [&](View view) { return view.is_dense() && view.stored_rows.size == rows && !view.spread; };
    if (by != By::repeats && (rows == 1 || (is_flat(dst) && is_flat(a) && is_flat(b)))) {
        emit(op);
    } else {
        emit_by_parts(op, rows, columns, by);
    }
    end_vector_op();
}

void AiCore::emit_by_parts(VectorOp op, Count rows, Elements columns, By by) {
    // The vendor's library issues a VCOPY as a count of blocks, so its rows may be of any length.
    const Elements strip = by == By::repeats && op.form() == VectorForm::copy ? columns : lanes_per_repeat(op);
    const bool can_repeat = std::max({op.dst.pitch, op.a.pitch, op.b.pitch}) <= max_repeat_pitch(op.form());
    if (by == By::rows || (by == By::fewest && (!can_repeat || rows <= ceil_div(columns, strip)))) {
        op.lanes = columns;
        for (Count row = 0; row < rows; ++row) {
            emit(op);
            op.dst.start += op.dst.pitch;
            op.a.start += op.a.pitch;
            op.b.start += op.b.pitch;
        }
        return;
    }
    op.repeats = rows;
    for (const Span lanes : cut(columns, strip)) {
        op.lanes = lanes.size;
        emit(op);
        op.dst.start += op.result_bytes() / data_block_bytes * op.dst.block_pitch;
        if (reads_a(op.opcode)) op.a.start += op.source_bytes() / data_block_bytes * op.a.block_pitch;
        if (reads_b(op.opcode)) op.b.start += op.source_bytes() / data_block_bytes * op.b.block_pitch;
    }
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
    require_operands(dst.dtype == src.dtype && src.rows() == 1 && dst.pitch == data_block_bytes &&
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
