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
                      .scales = what.scales,
                      .scalar = what.scalar,
                      .dst = result,
                      .a = reads_a(what.opcode) ? source(a) : VectorOperand{},
                      .b = reads_b(what.opcode) ? source(b) : VectorOperand{},
                      .lanes = rows * columns,
                      .mask = what.mask};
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
    const Elements strip =
        by == By::repeats && op.form() == VectorForm::copy && op.is_regular() ? columns : lanes_per_repeat(op);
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
        op.lanes = op.mask.end_within(lanes.size);
        if (op.lanes > 0) emit(op);
        op.lanes = lanes.size;
        op.dst.start += op.result_bytes() / data_block_bytes * op.dst.block_pitch;
        if (reads_a(op.opcode)) op.a.start += op.source_bytes() / data_block_bytes * op.a.block_pitch;
        if (reads_b(op.opcode)) op.b.start += op.source_bytes() / data_block_bytes * op.b.block_pitch;
    }
}

void AiCore::reduce(VectorOpcode opcode, View dst, View src, bool with_index) {
    require_in_ub(dst, src);
    VectorOp op{.opcode = opcode,
                .to = dst.dtype,
                .from = src.dtype,
                .reduce_to = with_index ? ReduceTo::value_index : ReduceTo::value,
                .dst = {.start = dst.start().offset, .pitch = size_of(dst.dtype)},
                .a = operand_of(src),
                .lanes = src.columns(),
                .repeats = src.rows()};
    const bool of_rows = row_of(opcode).over == ReduceOver::repeat;
    if (of_rows && !with_index) {
        require_operands(dst.dtype == src.dtype && dst.extent() == src.rows(),
                         "a reduction gives a vector with an element for each row", dst, src);
    } else {
        require_operands(dst.dtype == src.dtype && dst.rows() == src.rows() && dst.row_bytes() == op.result_bytes(),
                         "each row gives a row: a value and an index, or an element for each block or pair", dst, src);
        op.dst.pitch = dst.pitch;
    }
    const Elements width = lanes_per_repeat(op);
    if (src.columns() <= width) {
        emit(op);
        return end_vector_op();
    }
    require_operands(!of_rows || row_of(opcode).as_tree, "a maximum or minimum is of rows of at most 256 bytes", dst,
                     src);
    VectorOp row = op;
    row.reduce_to = of_rows ? ReduceTo::total : ReduceTo::value;
    row.count = std::exchange(row.lanes, width);
    row.repeats = ceil_div(row.count, width);
    row.dst.pitch = of_rows ? 0 : row.result_bytes();
    row.a.pitch = blocks_per_repeat * row.a.block_pitch;
    for (Count done = 0; done < op.repeats; ++done, row.dst.start += op.dst.pitch, row.a.start += op.a.pitch) emit(row);
    end_vector_op();
}

void AiCore::gather_at(View dst, View src, View offsets) {
    require_in_ub(dst, src);
    require_in_ub(dst, offsets);
    require_operands(dst.dtype == src.dtype, "only cast() changes the type", dst, src);
    require_operands(
        offsets.extent() == dst.extent() && (offsets.dtype == DType::int32 || offsets.dtype == DType::uint32),
        "each result has an offset, of int32 or uint32", dst, offsets);
    const Bytes base = src.start().offset;
    for (Elements row = 0; row < dst.rows(); ++row) {
        emit(GatherAt{dst.row(row).start().offset, base, offsets.row(row).start().offset, dst.columns(), dst.dtype,
                      base, (src.rows() - 1) * src.pitch + src.row_bytes()});
    }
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
