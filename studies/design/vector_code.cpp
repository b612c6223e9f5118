// The vector unit's operations, from tensors to instructions.
#include <algorithm>

#include "studies/design/tensor_code.hpp"

namespace cubesim::design {
namespace {

void require_in_ub(const TensorView& dst, const TensorView& src) {
    require_operands(dst.space() == Space::ub && src.space() == Space::ub, "the vector unit works in UB", dst, src);
}

/// The operand from an element on, with one repeat for each row.
VectorOperand operand_at(const TensorView& view, Count row, Elements column) {
    const Bytes pitch = view.rows.size == 1 ? 0 : view.pitch;
    const Bytes start = view.start().offset + row * pitch;
    if (view.spread) return {start, pitch, 0};
    return {start + column * size_of(view.dtype), pitch};
}

}  // namespace

/// Dense operands of one shape take one instruction. Others take one for each row, or one for each repeat's worth of
/// columns, whichever makes fewer.
void emit_lanewise(Assembler& code, VectorOp op, const TensorView& dst, const TensorView& a, const TensorView& b) {
    const Count rows = dst.rows.size;
    const Elements columns = dst.columns.size;
    bool flat = dst.is_dense();
    for (const TensorView* src : {&a, &b}) {
        require_in_ub(dst, *src);
        require_operands(
            (src->rows.size == rows || src->rows.size == 1) && (src->columns.size == columns || src->spread),
            "a source has the result's shape, is one such row, or comes from brcb()", dst, *src);
        require_operands(src->dtype == dst.dtype || op.form() == VectorForm::convert, "only cast() changes the type",
                         dst, *src);
        flat = flat && src->is_dense() && src->rows.size == rows && !src->spread;
    }
    op.to = dst.dtype;
    op.from = a.dtype;
    const auto emit_part = [&](Count row, Elements column, Count repeats, Elements lanes) {
        op.dst = operand_at(dst, row, column);
        if (reads_a(op.opcode)) op.a = operand_at(a, row, column);
        if (reads_b(op.opcode)) op.b = operand_at(b, row, column);
        op.repeats = repeats;
        op.lanes = lanes;
        code.emit(op);
    };
    const Elements strip = lanes_per_repeat(op);
    if (flat) {
        emit_part(0, 0, 1, rows * columns);
    } else if (rows <= ceil_div(columns, strip)) {
        for (Count row = 0; row < rows; ++row) emit_part(row, 0, 1, columns);
    } else {
        for (Elements column = 0; column < columns; column += strip)
            emit_part(0, column, rows, std::min(strip, columns - column));
    }
}

TensorView emit_spread(Assembler& code, VectorOpcode opcode, const TensorView& dst, const TensorView& src) {
    const Count repeats = ceil_div(src.columns.size, blocks_per_repeat);
    require_in_ub(dst, src);
    require_operands(dst.dtype == src.dtype && src.rows.size == 1 && dst.pitch == block_bytes &&
                         dst.rows.size >= repeats * blocks_per_repeat,
                     "brcb() needs a row of one block for each element of a vector, in whole eights", dst, src);
    code.emit(VectorOp{.opcode = opcode,
                       .to = dst.dtype,
                       .from = src.dtype,
                       .dst = {dst.start().offset, repeat_bytes},
                       .a = {src.start().offset, blocks_per_repeat * size_of(src.dtype)},
                       .lanes = repeat_bytes / size_of(dst.dtype),
                       .repeats = repeats});
    TensorView blocks = dst.slice({0, src.columns.size}, {0, dst.columns.size});
    blocks.spread = true;
    return blocks;
}

void emit_reduction(Assembler& code, VectorOpcode opcode, const TensorView& dst, const TensorView& src) {
    require_in_ub(dst, src);
    require_operands(dst.dtype == src.dtype && dst.rows.size == 1 && dst.columns.size == src.rows.size,
                     "a reduction gives a vector with an element for each row", dst, src);
    code.emit(VectorOp{.opcode = opcode,
                       .to = dst.dtype,
                       .from = src.dtype,
                       .dst = {dst.start().offset, size_of(dst.dtype)},
                       .a = operand_at(src, 0, 0),
                       .lanes = src.columns.size,
                       .repeats = src.rows.size});
}

}  // namespace cubesim::design
