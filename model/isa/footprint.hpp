// The bytes that each instruction touches. Bounds checks, the race check and the timing model all read them here.
#pragma once

#include <array>

#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

enum class Use : std::uint8_t { read, write, atomic_add };

/// `rows` runs of `bytes`, `pitch` apart.
struct Access {
    const char* field;
    Use use;
    Address start;
    Bytes bytes;
    Count rows = 1;
    Bytes pitch = 0;

    constexpr Bytes total() const { return rows * bytes; }
    constexpr Bytes end() const { return start.offset + (rows - 1) * pitch + bytes; }
};

/// The L0C that an m x n block takes: whole fractals, in strips of 16 columns.
constexpr Bytes sums_bytes(Elements m, Elements n) {
    return round_up(m, fractal_rows) * round_up(n, fractal_rows) * sum_bytes;
}

constexpr Access source_of(const Copy& op) { return {"src", Use::read, op.src, op.bytes, op.bursts, op.src_pitch}; }
constexpr Access source_of(const Nd2Nz& op) { return {"src", Use::read, op.src, op.row_bytes, op.rows, op.pitch}; }
constexpr Access target_of(const Copy& op) {
    return {"dst", op.atomic ? Use::atomic_add : Use::write, op.dst, op.bytes, op.bursts, op.dst_pitch};
}
constexpr Access target_of(const Fixpipe& op) {
    return {"dst", op.atomic ? Use::atomic_add : Use::write, op.dst, op.n * size_of(op.conversion.to), op.m, op.pitch};
}

/// The bytes of each repeat that a vector instruction reads from `a` or `b`, and that it writes.
constexpr Bytes source_bytes(const VectorOp& op) {
    return (row_of(op.opcode).form == VectorForm::spread ? repeat_bytes / block_bytes : op.lanes) * size_of(op.from);
}
constexpr Bytes result_bytes_of(const VectorOp& op) {
    return (row_of(op.opcode).form == VectorForm::reduce ? 1 : op.lanes) * size_of(op.to);
}

/// An operand whose blocks lie apart takes several accesses.
template <class Visit>
constexpr void visit_lanes(const char* field, Use use, const VectorOperand& operand, Bytes bytes, Count repeats,
                           Visit& visit) {
    const Address start = in_ub(operand.start);
    if (operand.block_pitch == block_bytes) return visit({field, use, start, bytes, repeats, operand.pitch});
    if (operand.block_pitch == 0)
        return visit({field, use, start, std::min(bytes, block_bytes), repeats, operand.pitch});
    for (Count block = 0; block * block_bytes < bytes; ++block) {
        visit({field, use, start + block * operand.block_pitch, std::min(block_bytes, bytes - block * block_bytes),
               repeats, operand.pitch});
    }
}

/// Calls visit(Access) for each operand of `op`, those read first.
template <class Op, class Visit>
constexpr void for_each_access(const Op& op, Visit&& visit) {
    using enum Use;
    using std::is_same_v;

    if constexpr (is_same_v<Op, Instruction>) {
        std::visit([&](const auto& each) { for_each_access(each, visit); }, op);
    } else if constexpr (is_same_v<Op, Copy>) {
        visit(source_of(op));
        visit(target_of(op));
    } else if constexpr (is_same_v<Op, Nd2Nz>) {
        visit(source_of(op));
        visit({"dst", write, in_l1(op.dst), op.rows * block_bytes, ceil_div(op.row_bytes, block_bytes),
               op.height * block_bytes});
    } else if constexpr (is_same_v<Op, Fill>) {
        visit({"dst", write, in_l1(op.dst), op.bytes});
    } else if constexpr (is_same_v<Op, Load2d>) {
        const Bytes unit = op.transpose ? 2 * fractal_bytes : fractal_bytes;
        const Bytes pitch = (op.gap + 1) * fractal_bytes;
        visit({"src", read, in_l1(op.src), unit, op.repeat, op.src_stride * unit});
        visit({"dst", write, op.dst, fractal_bytes, op.repeat, pitch});
        if (op.transpose)
            visit({"dst", write, op.dst + (op.pair_gap + 1) * fractal_bytes, fractal_bytes, op.repeat, pitch});
    } else if constexpr (is_same_v<Op, Load3d>) {
        const Bytes window = op.src + nz_offset(op.height, op.first_row, op.first_column);
        visit({"src", read, in_l1(window), op.rows * block_bytes, op.columns / block_bytes, op.height * block_bytes});
        visit({"dst", write, {Space::l0a, op.dst}, op.rows * op.columns});
    } else if constexpr (is_same_v<Op, LoadTable>) {
        visit({"src", read, in_l1(op.src), op.bytes});
        visit({"bytes", write, {op.table, 0}, op.bytes});
    } else if constexpr (is_same_v<Op, Mmad>) {
        const Elements depth = round_up(op.k, fractal_depth);
        visit({"a", read, {Space::l0a, op.a}, round_up(op.m, fractal_rows) * depth});
        visit({"b", read, {Space::l0b, op.b}, round_up(op.n, fractal_rows) * depth});
        if (op.start == SumsFrom::bias_table)
            visit({"n", read, {Space::bias_table, 0}, round_up(op.n, fractal_rows) * sum_bytes});
        visit({"c", write, {Space::l0c, op.c}, sums_bytes(op.m, op.n)});
    } else if constexpr (is_same_v<Op, Fixpipe>) {
        visit({"src", read, {Space::l0c, op.src}, sums_bytes(op.m, op.n)});
        if (op.conversion.per_channel)
            visit({"n", read, {Space::fixpipe_buffer, 0}, round_up(op.n, fractal_rows) * scale_word_bytes});
        visit(target_of(op));
    } else if constexpr (is_same_v<Op, BiasToL0c>) {
        visit({"src", read, in_ub(op.src), op.fractals * fractal_rows * sum_bytes});
        visit({"dst", write, {Space::l0c, op.dst}, sum_fractal_bytes, op.fractals, (op.gap + 1) * sum_fractal_bytes});
    } else if constexpr (is_same_v<Op, L0cToUb>) {
        const Elements columns = op.strips * fractal_rows;
        visit({"src", read, {Space::l0c, op.src}, sums_bytes(op.rows, columns)});
        if (op.conversion.per_channel) visit({"table", read, in_ub(op.table), columns * scale_word_bytes});
        visit({"dst", write, in_ub(op.dst), op.rows * round_up(columns * size_of(op.conversion.to), block_bytes)});
    } else if constexpr (is_same_v<Op, VectorOp>) {
        if (reads_a(op.opcode)) visit_lanes("a", read, op.a, source_bytes(op), op.repeats, visit);
        if (reads_b(op.opcode)) visit_lanes("b", read, op.b, source_bytes(op), op.repeats, visit);
        visit_lanes("dst", write, op.dst, result_bytes_of(op), op.repeats, visit);
    } else if constexpr (is_same_v<Op, ScalarStore>) {
        visit({"dst", write, in_ub(op.dst), size_of(op.dtype)});
    } else if constexpr (is_same_v<Op, Gather>) {
        visit({"src", read, in_ub(op.src.start),
               (op.rows - 1) * op.src.pitch + (op.columns - 1) * op.src_column_stride + 1});
        visit({"dst", write, in_ub(op.dst.start), op.columns, op.rows, op.dst.pitch});
    } else if constexpr (is_same_v<Op, ScalarLoad>) {
        visit({"src", read, op.src, size_of(op.dtype)});
    }
}

}  // namespace cubesim
