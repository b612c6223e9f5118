#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {

Operand::Operand(const Soc& soc, const OperandTensor& stored)
    : stored_(stored), through_ub_(soc.is_310p() && stored.format == Format::nd), ub_half_(ub_half_bytes(soc)) {}

/// A transposing load takes 32 rows at a time.
Elements Operand::l1_height(const Chunk& chunk) const {
    return stored_.rows_run_along_k ? round_up(chunk.k.size, fractal_depth) : round_up(chunk.lines.size, fractal_rows);
}

void Operand::copy_to_l1(Assembler& code, const Chunk& chunk, Bytes l1) const {
    const Span rows = stored_.rows_run_along_k ? chunk.k : chunk.lines;
    const Span columns = stored_.rows_run_along_k ? chunk.lines : chunk.k;
    const Address matrix = stored_.start + chunk.matrix * stored_.shape.matrix_bytes(stored_.format);
    if (stored_.format == Format::nz) {
        return code.emit(Copy{.dst = in_l1(l1),
                              .src = matrix + nz_offset(stored_.shape.nz_height(), rows.first, columns.first),
                              .bursts = columns.pieces(block_bytes),
                              .bytes = round_up(rows.size, fractal_rows) * block_bytes,
                              .dst_pitch = l1_height(chunk) * block_bytes,
                              .src_pitch = stored_.shape.nz_height() * block_bytes,
                              .bypass_l2 = chunk.bypass_l2});
    }
    const Address src = matrix + (rows.first * stored_.shape.row_bytes + columns.first);
    if (through_ub_) return copy_through_ub(code, src, chunk, l1);
    code.emit(Nd2Nz{l1, src, rows.size, columns.size, stored_.shape.row_bytes, l1_height(chunk), chunk.bypass_l2},
              stored_.longest_pitch);
}

/// The 310P has no ND2NZ: rows go to one half of UB, and the vector unit reorders them into the other. It reorders
/// whole fractals, and the copy to L1 is as long as the rows were with their padding.
void Operand::copy_through_ub(Assembler& code, const Address& src, const Chunk& chunk, Bytes l1) const {
    const Bytes width = round_up(chunk.k.size, block_bytes);
    const Bytes pitch = ub_row_pitch(width);
    const Bytes src_pitch = stored_.shape.row_bytes;
    const Elements height = l1_height(chunk);

    code.sync(Pipe::vector, Pipe::mte2, "x1 rows free");
    if (src_pitch % block_bytes == 0) {
        code.emit(Copy{in_ub(0), src, chunk.lines.size, width, pitch, src_pitch});
    } else {
        for (Elements row = 0; row < chunk.lines.size; ++row)
            code.load_blocks(row * pitch, src + row * src_pitch, chunk.k.size);
    }
    code.sync(Pipe::mte2, Pipe::vector, "x1 rows ready");
    zero_padding(code, chunk, pitch);
    const Count together = width < longest_strided_row ? height : 1;
    for (Bytes column = 0; column < width; column += block_bytes) {
        for (Elements row = 0; row < height; row += together) {
            code.emit(Copy{in_ub(ub_half_ + nz_offset(height, row, column)), in_ub(row * pitch + column), together,
                           block_bytes, block_bytes, pitch});
        }
    }
    code.sync(Pipe::vector, Pipe::mte3, "x1 strips ready");
    code.emit(Copy{in_l1(l1), in_ub(ub_half_), 1, height * pitch});
    code.sync(Pipe::mte3, Pipe::vector, "x1 strips free");
}

/// No result depends on these zeros. The ends of ragged rows are cleared in pairs of bytes, eight rows to a repeat,
/// under a mask that our DUP lacks; so that DUP takes its time on bytes that the reordering overwrites.
void Operand::zero_padding(Assembler& code, const Chunk& chunk, Bytes pitch) const {
    const Elements rows = chunk.lines.size;
    if (stored_.shape.row_bytes % fractal_rows != 0 && round_up(chunk.k.size, 2) % block_bytes != 0) {
        const Count repeats = ceil_div(rows, blocks_per_repeat);
        const Count together = pitch < longest_strided_row ? repeats : 1;
        for (Count first = 0; first < repeats; first += together) {
            code.emit(VectorOp{.opcode = VectorOpcode::dup,
                               .dst = {ub_half_ + first * repeat_bytes, repeat_bytes},
                               .lanes = vector_lanes,
                               .repeats = together});
        }
        code.barrier(Pipe::vector);
    }
    if (const Elements missing = l1_height(chunk) - rows)
        code.emit(VectorOp{.opcode = VectorOpcode::dup, .dst = {rows * pitch}, .lanes = missing * pitch / float_bytes});
}

L1Window Operand::window(const Chunk& chunk, Bytes l1, Span lines, Span k) const {
    return {.tile = l1,
            .height = l1_height(chunk),
            .rows_run_along_k = stored_.rows_run_along_k,
            .lines = {lines.first - chunk.lines.first, lines.size},
            .k = {k.first - chunk.k.first, k.size}};
}

L1Cache::L1Cache(Assembler& code, const Operand& operand, std::string_view ready, std::string_view free, Allocator& l1,
                 Bytes size, Count buffers)
    : code_(code),
      operand_(operand),
      ring_(code, {operand.filling_pipe(), Pipe::mte1, ready, free}, l1, size, buffers) {}

void L1Cache::fetch(const Chunk& chunk) {
    if (held_) return;
    hold(chunk);
    await();
}

void L1Cache::hold(const Chunk& chunk) {
    prefetch(chunk);
    held_ = std::exchange(on_its_way_, std::nullopt);
}

void L1Cache::prefetch(const Chunk& chunk) {
    if (on_its_way_) return;
    const Bytes l1 = ring_.acquire();
    operand_.copy_to_l1(code_, chunk, l1);
    on_its_way_ = {chunk, l1, ring_.announce()};
}

void L1Cache::release() {
    if (std::exchange(held_, std::nullopt)) ring_.release();
}

void L1Cache::release_unless(const Chunk& wanted) {
    if (held_ && held_->chunk != wanted) release();
}

}  // namespace cubesim
