#include "model/run/fusion/row_op.hpp"

#include <algorithm>
#include <tuple>

namespace cubesim {
namespace {

std::optional<RowOp> rows_of(const Copy& op, std::size_t global) {
    const bool involves_l1 = op.src.space == Space::l1 || op.dst.space == Space::l1;
    if (involves_l1 || op.atomic || op.surplus != 0 || op.filler != Filler::none) return std::nullopt;
    return RowOp{.rows = op.bursts,
                 .lanes = op.bytes,
                 .dst = {op.dst, op.bytes, op.dst_pitch, false, global},
                 .a = {op.src, op.bytes, op.src_pitch, false, global}};
}

std::optional<RowOp> rows_of(const VectorOp& op) {
    const bool accumulates = op.repeats > 1 && op.dst.pitch == 0;
    const bool is_reduction = op.form() == VectorForm::reduce;
    if (!op.mask.is_full() || accumulates || op.dst.block_pitch != data_block_bytes || op.reduce_to != ReduceTo::value)
        return std::nullopt;

    RowOp rows{&op, op.repeats, op.lanes, {in_ub(op.dst.start), op.result_bytes(), op.dst.pitch}};
    const auto take = [&](const VectorOperand& source, RowOperand& operand) {
        const bool is_repeated = source.block_pitch == 0 && op.source_bytes() > data_block_bytes;
        operand = {in_ub(source.start), is_repeated ? data_block_bytes : op.source_bytes(), source.pitch, is_repeated};
        return source.block_pitch == data_block_bytes || (source.block_pitch == 0 && !is_reduction);
    };
    if ((reads_a(op.opcode) && !take(op.a, rows.a)) || (reads_b(op.opcode) && !take(op.b, rows.b))) return std::nullopt;

    if (op.count > 0 && op.count != op.lanes * op.repeats) {
        rows = rows.flattened();
        if (rows.rows > 1 || !is_lanewise(&op) || rows.a.is_repeated || rows.b.is_repeated) return std::nullopt;
        rows.lanes = op.count;
        rows.dst.bytes = bytes_for(op.count, op.to);
        for (RowOperand* source : {&rows.a, &rows.b})
            source->bytes = std::min(source->bytes, bytes_for(op.count, op.from));
    }
    if (op.form() == VectorForm::copy) {
        rows.vector = nullptr;
        rows.lanes = rows.dst.bytes;
    }
    return rows;
}

}  // namespace

std::optional<RowOp> RowOp::of(const Instruction& instruction, std::size_t global) {
    std::optional<RowOp> op;
    if (const auto* copy = std::get_if<Copy>(&instruction)) op = rows_of(*copy, global);
    if (const auto* vector = std::get_if<VectorOp>(&instruction)) op = rows_of(*vector);
    return op ? std::optional(op->flattened()) : op;
}

Access RowOp::access_of(const RowOperand& operand) const {
    return {"",
            &operand == &dst ? Use::write : Use::read,
            operand.start,
            operand.bytes,
            operand.pitch == 0 ? 1 : rows,
            operand.pitch};
}

RowOp RowOp::flattened() const {
    RowOp flat = *this;
    if (rows > 1 && !(is_lanewise(vector) && dst.is_dense() && a.is_dense() && b.is_dense())) return flat;
    flat.rows = 1;
    flat.lanes *= rows;
    for (RowOperand* operand : flat.operands()) {
        operand->bytes *= rows;
        operand->pitch = 0;
    }
    return flat;
}

std::optional<RowOp> RowOp::in_rows(Count count) const {
    if (rows == count) return *this;
    if (rows > 1 || !is_lanewise(vector) || lanes % count != 0) return std::nullopt;
    RowOp cut = *this;
    cut.rows = count;
    cut.lanes /= count;
    for (RowOperand* operand : cut.operands()) {
        if (operand->is_repeated || operand->bytes % count != 0) return std::nullopt;
        operand->pitch = operand->bytes /= count;
    }
    return cut;
}

bool RowOp::is_like(const RowOp& other) const {
    const auto work = [](const VectorOp& op) {
        return std::tie(op.opcode, op.to, op.from, op.rounding, op.scales, op.scalar);
    };
    const auto form = [](const RowOperand* each) {
        return std::tie(each->start.space, each->pitch, each->is_repeated);
    };
    return (vector == nullptr) == (other.vector == nullptr) &&
           (vector == nullptr || work(*vector) == work(*other.vector)) && rows == other.rows &&
           std::ranges::equal(operands(), other.operands(), {}, form, form);
}

bool may_overlap(const Access& one, const Access& other) {
    if (one.bytes == 0 || other.bytes == 0 || one.start.space != other.start.space) return false;
    return one.start.space == Space::gm || overlap(one, other);
}

bool meet_row_by_row(const Access& one, const Access& other) {
    const Bytes first = std::min(one.start.offset, other.start.offset);
    const Bytes end = std::max(one.start.offset + one.bytes, other.start.offset + other.bytes);
    return one.pitch == other.pitch && end - first <= one.pitch;
}

}  // namespace cubesim
