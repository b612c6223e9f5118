#include "model/run/fusion/rolling.hpp"

#include <algorithm>

namespace cubesim {
namespace {

constexpr std::size_t max_loop_body = 24;
constexpr Count min_loop_rows = 4;

bool stays_in_ub(const RowOp& op) { return !op.dst.is_global() && !op.a.is_global(); }

/// Whether its lanes may be taken in any order.
bool has_independent_lanes(const RowOp& op) {
    return std::ranges::all_of(op.sources(), [&](const RowOperand* source) {
        const bool is_in_place = takes_rows_of(*source, op) && source->bytes == op.dst.bytes && !source->is_repeated;
        return is_in_place || !may_overlap(op.access_of(*source), op.access_of(op.dst));
    });
}

/// Appends the next columns, if that is what `next` takes.
bool widen(RowOp& op, const RowOp& next) {
    if (!op.is_like(next) || !is_lanewise(op.vector) || op.lanes % data_block_bytes != 0) return false;
    RowOp wider = op;
    wider.lanes += next.lanes;
    for (std::size_t i = 0; RowOperand * operand : wider.operands()) {
        const RowOperand& added = *next.operands()[i++];
        if (added.start != operand->start + (operand->is_repeated ? 0 : operand->bytes)) return false;
        if (!operand->is_repeated) operand->bytes += added.bytes;
    }
    const bool is_whole = op.vector == nullptr || bytes_for(op.lanes, op.vector->from) % data_block_bytes == 0;
    if (!is_whole || wider.dst.bytes > wider.dst.pitch || !has_independent_lanes(wider)) return false;
    op = wider;
    return true;
}

/// The first operation, with a row for it and for each like one that follows at this period and at even distances.
RowOp down_the_rows(std::span<const RowOp> ops, std::size_t period) {
    RowOp rolled = ops.front();
    if (rolled.rows > 1 || !stays_in_ub(rolled)) return {.rows = 0};
    for (std::size_t at = period; at < ops.size() && ops[at].is_like(ops[0]) && ops[at].lanes == rolled.lanes;
         at += period) {
        for (std::size_t i = 0; RowOperand * operand : rolled.operands()) {
            const Bytes distance = ops[at].operands()[i++]->start.offset - operand->start.offset;
            if (rolled.rows == 1) operand->pitch = distance;
            if (distance < 0 || distance != rolled.rows * operand->pitch) return rolled;
        }
        if (rolled.dst.pitch != 0 && rolled.dst.pitch < rolled.dst.bytes) return rolled;
        ++rolled.rows;
    }
    return rolled;
}

/// Each BRCB of the body becomes a move of its first element into its first block. Returns false if anything touches
/// the other elements or blocks.
bool trim_broadcasts(std::vector<ChainLink>& body) {
    for (ChainLink& link : body) {
        RowOp& op = link.op;
        if (op.vector == nullptr || op.vector->form() != VectorForm::spread || link.is_kept || op.a.pitch != 0)
            continue;
        const Bytes element = size_of(op.vector->from);
        const Access other_elements{"", Use::read, op.a.start + element, op.a.bytes - element};
        const Access other_blocks{"", Use::write, op.dst.start + data_block_bytes, op.dst.bytes - data_block_bytes};
        op.a.bytes = element;
        op.a.is_repeated = true;
        op.lanes = op.dst.bytes = data_block_bytes;
        op.vector = nullptr;
        for (const auto& [other, is_kept] : body) {
            for (const RowOperand* operand : other.operands()) {
                const Access access = other.access_of(*operand);
                if (may_overlap(access, other_blocks) || (operand == &other.dst && may_overlap(access, other_elements)))
                    return false;
            }
        }
    }
    return true;
}

}  // namespace

Rolling<RowOp> roll_matrix(std::span<const RowOp> ops) {
    RowOp op = ops.front();
    if (op.rows > 1) {
        std::size_t length = 1;
        while (stays_in_ub(op) && length < ops.size() && widen(op, ops[length])) ++length;
        return {op.flattened(), length};
    }
    const RowOp rolled = down_the_rows(ops, 1);
    // Two that share no source are more likely the operands of what follows.
    const Count min_rows = rolled.b.bytes > 0 && rolled.b.pitch == 0 ? 2 : 3;
    if (rolled.rows < min_rows || rolled.dst.pitch == 0 || !has_independent_lanes(rolled)) return {op, 1};
    return {rolled.flattened(), static_cast<std::size_t>(rolled.rows)};
}

std::optional<Rolling<std::vector<ChainLink>>> roll_loop(std::span<const RowOp> ops) {
    for (std::size_t period = 2; period <= std::min(max_loop_body, ops.size() / min_loop_rows); ++period) {
        std::vector<ChainLink> body;
        Count rows = std::ssize(ops);
        while (body.size() < period && rows >= min_loop_rows && ops[body.size()].is_like(ops[body.size() + period])) {
            const RowOp op = down_the_rows(ops.first(std::min(ops.size(), rows * period)).subspan(body.size()), period);
            rows = std::min(rows, op.rows);
            body.push_back({op, op.dst.pitch != 0});
        }
        if (body.size() < period || rows < min_loop_rows) continue;
        for (ChainLink& link : body) link.op.rows = rows - 1;
        if (trim_broadcasts(body)) return Rolling<std::vector<ChainLink>>{body, (rows - 1) * period};
    }
    return std::nullopt;
}

}  // namespace cubesim
