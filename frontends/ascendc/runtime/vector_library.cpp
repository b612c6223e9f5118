// The calls of which the vendor's library makes several instructions: reductions of a whole tensor, and Broadcast.
#include <algorithm>
#include <ranges>
#include <vector>

#include "base/numbers/elements.hpp"
#include "frontends/ascendc/runtime/vector_lanes.hpp"

namespace cubesim::ascendc {
namespace {

constexpr Register library_register = numbered_register(4);

void library_sync(Core& core, Pipe from, Pipe to) {
    const Flag flag{from, to, core.pipe.free_id(from, to), "the library's reduction"};
    core.set_flag(flag);
    core.wait_flag(flag);
}

std::uint64_t read_element(Core& core, Bytes offset, DType dtype) {
    core.emit(ScalarLoad{library_register, in_ub(offset), dtype});
    return load_bits(dtype, core.bytes_at(in_ub(offset)), 0);
}

/// The library's scalar code writes these results, so it has the pipes that use them wait for that.
void end_scalar_step(Core& core) {
    library_sync(core, Pipe::scalar, Pipe::vector);
    library_sync(core, Pipe::scalar, Pipe::mte3);
}

void add_up(Core& core, VectorOp op, Bytes dst) {
    op.reduce_to = ReduceTo::total;
    op.dst = {dst};
    core.emit(op);
    library_sync(core, Pipe::vector, Pipe::scalar);
    core.vector.accumulator = read_element(core, dst, op.to);
    end_scalar_step(core);
}

/// Reduces the results that `before` has left, which are values or pairs of a value and an index.
void reduce_again(Core& core, const VectorOp& before, const VectorOp& next) {
    core.barrier(Pipe::vector);
    if (next.reduce_to == ReduceTo::value) return core.emit(next);
    constexpr std::uint64_t even_lanes = 0x5555555555555555;
    const Elements width = lanes_per_repeat(next);
    VectorOp part = next;
    part.count = 0;
    part.mask = {even_lanes, even_lanes};
    part.lanes = width - 1;
    part.repeats = 2 * before.repeats / width;
    emit_repeats(core, part);
    part.dst.start += part.repeats * part.dst.pitch;
    part.a.start += part.repeats * part.a.pitch;
    part.lanes = 2 * before.repeats % width - 1;
    part.repeats = 1;
    if (part.lanes > 0) core.emit(part);
}

/// Each pass reduces the results of the one before, which lie in `work`, until one is left. It goes to `last`, if
/// given.
std::vector<VectorOp> reduce_in_passes(Core& core, VectorOp op, Bytes work, std::optional<Bytes> last) {
    std::vector<VectorOp> passes;
    for (;;) {
        op.dst = {op.repeats == 1 ? last.value_or(work) : work, op.result_bytes(1)};
        if (passes.empty()) {
            core.emit(op);
        } else {
            reduce_again(core, passes.back(), op);
        }
        passes.push_back(op);
        if (op.repeats == 1) return passes;
        const Bytes bytes = op.repeats * op.dst.pitch;
        op = {.opcode = op.opcode, .to = op.to, .from = op.to, .reduce_to = op.reduce_to, .a = {work, repeat_bytes}};
        count_off(op, elements_in(bytes, op.to));
        // Indices are needed again. Values alone make way, so a tensor of `work` has room for any number of passes.
        if (op.reduce_to != ReduceTo::value) work += round_up(bytes, data_block_bytes);
    }
}

/// The scalar unit follows the indices back through the passes.
void find_with_index(Core& core, VectorOp op, Bytes work, Bytes dst) {
    op.reduce_to = ReduceTo::value_index;
    const std::vector<VectorOp> passes = reduce_in_passes(core, op, work, std::nullopt);
    library_sync(core, Pipe::vector, Pipe::scalar);
    const Bytes size = size_of(op.to);
    const DType bits = size == 2 ? DType::uint16 : DType::uint32;
    Elements index = 0;
    for (const auto& pass : std::views::reverse(passes)) {
        const Count repeat = index / 2;
        index =
            elements_in(repeat * pass.a.pitch, op.to) + read_element(core, lane_offset(pass.dst, repeat, size), bits);
    }
    read_element(core, passes.back().dst.start, bits);
    core.emit(ScalarStore{in_ub(dst), library_register, bits});
    core.emit(ScalarStore{in_ub(dst + size), integer_scalar(index % (Count{1} << 8 * size)), bits});
    end_scalar_step(core);
}

/// Rows of bytes in UB, without gaps.
struct DenseRows {
    Bytes start;
    Count rows;
    Bytes bytes;
};

/// A VCOPY takes rows of any length. Its lanes are pairs of bytes here, which serves every type.
void copy_rows(Core& core, const VectorOperand& dst, const VectorOperand& src, Count rows, Bytes bytes) {
    if (bytes < 2) return;
    emit_repeats(core, {.opcode = VectorOpcode::vcopy,
                        .to = DType::uint16,
                        .from = DType::uint16,
                        .dst = dst,
                        .a = src,
                        .lanes = bytes / 2,
                        .repeats = rows});
}

/// Fills the first `bytes` of each row with its element of `src`, a row or a column at a time, whichever are fewer.
void spread_bytewise(Core& core, const DenseRows& dst, Bytes bytes, Bytes src, Bytes size) {
    if (dst.rows * size < bytes) {
        for (Count row = 0; row < dst.rows; ++row)
            core.emit(Gather{{dst.start + row * dst.bytes, size}, {src + row * size, 0}, 1, bytes / size, size});
        return;
    }
    for (Bytes column = 0; column < bytes && dst.rows > 0; column += size)
        core.emit(Gather{{dst.start + column, dst.bytes}, {src, size}, 1, dst.rows, size});
}

/// Fills the first block of each row, and copies that along it.
void broadcast_column(Core& core, const DenseRows& dst, Bytes src, DType dtype) {
    const Bytes size = size_of(dtype);
    const bool starts_on_blocks = dst.bytes % data_block_bytes == 0 || (dst.rows == 1 && dst.bytes % 2 == 0);
    if (!starts_on_blocks) return spread_bytewise(core, dst, dst.bytes, src, size);
    const Count eights = size == 1 ? 0 : dst.rows / blocks_per_repeat;
    const Count done = eights * blocks_per_repeat;
    emit_repeats(core, {.opcode = VectorOpcode::brcb,
                        .to = dtype,
                        .from = dtype,
                        .dst = {dst.start, blocks_per_repeat * dst.bytes, dst.bytes},
                        .a = {src, blocks_per_repeat * size},
                        .lanes = repeat_bytes / size,
                        .repeats = eights});
    spread_bytewise(core, {dst.start + done * dst.bytes, dst.rows - done, dst.bytes},
                    std::min(dst.bytes, data_block_bytes), src + done * size, size);
    core.barrier(Pipe::vector);
    copy_rows(core, {dst.start + data_block_bytes, dst.bytes}, {dst.start, dst.bytes, 0}, dst.rows,
              dst.bytes - data_block_bytes);
}

}  // namespace

CUBESIM_HANDLE(calls::vector::ReduceAll) {
    if (core.kind == CoreKind::cube) return 0;
    const DType dtype = dtype_of(call.dst);
    VectorOp op{.opcode = opcode_of(call.opcode), .to = dtype, .from = dtype, .a = vector_operand(core, call.src)};
    const Bytes dst = offset_in_ub(core, call.dst);
    const Bytes work = offset_in_ub(core, call.work);
    const bool is_counted = call.lanes.form != calls::vector::Lanes::Form::given_mask;
    if (!choose_lanes(op, call.lanes, core.vector)) return 0;
    if (op.opcode == VectorOpcode::reduce_sum && is_counted) {
        add_up(core, op, dst);
    } else if (call.with_index) {
        find_with_index(core, op, work, dst);
    } else {
        reduce_in_passes(core, op, work, dst);
    }
    if (call.lanes.form != calls::vector::Lanes::Form::stored_mask) core.vector.mask = {};
    return 0;
}

CUBESIM_HANDLE(calls::vector::Broadcast) {
    if (core.kind == CoreKind::cube || call.rows == 0 || call.columns == 0) return 0;
    const DType dtype = dtype_of(call.dst);
    const DenseRows dst{offset_in_ub(core, call.dst), call.rows, bytes_for(call.columns, dtype)};
    const Bytes src = offset_in_ub(core, call.src);
    if ((call.src_rows != 1 && call.src_rows != call.rows) ||
        (call.src_columns != 1 && call.src_columns != call.columns)) {
        throw ProgramError("Broadcast cannot make ({}, {}) of ({}, {})", call.rows, call.columns, call.src_rows,
                           call.src_columns);
    }
    if (dst.bytes > core.soc().ub_bytes / dst.rows)
        throw ProgramError("Broadcast's result of ({}, {}) is larger than UB", call.rows, call.columns);
    const DenseRows whole{dst.start, 1, dst.rows * dst.bytes};
    if (call.src_rows == 1 && call.src_columns == 1) {
        broadcast_column(core, whole, src, dtype);
    } else if (call.src_columns != call.columns) {
        broadcast_column(core, dst, src, dtype);
    } else if (call.src_rows == call.rows) {
        copy_rows(core, {dst.start}, {src}, 1, round_up(whole.bytes, 2));
    } else if (dst.bytes % data_block_bytes == 0) {
        copy_rows(core, {dst.start, dst.bytes}, {src}, dst.rows, dst.bytes);
    } else {
        throw ProgramError("Broadcast repeats a row only if it is whole blocks of 32 bytes, and this one has {}",
                           dst.bytes);
    }
    core.barrier(Pipe::vector);
    core.vector.mask = {};
    core.vector.is_counting = false;
    return 0;
}

}  // namespace cubesim::ascendc
