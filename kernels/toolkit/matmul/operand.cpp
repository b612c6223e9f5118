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
    code.emit(Nd2Nz{l1, src, rows.size, columns.size, stored_.shape.row_bytes, l1_height(chunk), chunk.bypass_l2});
}

/// The 310P has no ND2NZ: rows go to one half of UB, and the vector unit reorders them into the other.
void Operand::copy_through_ub(Assembler& code, const Address& src, const Chunk& chunk, Bytes l1) const {
    const Bytes width = round_up(chunk.k.size, block_bytes);
    const Bytes pitch = ub_row_pitch(width);
    const Elements rows = chunk.lines.size;
    const Elements height = l1_height(chunk);

    code.sync(Pipe::vector, Pipe::mte2, "x1 rows free");
    code.emit(Copy{in_ub(0), src, rows, chunk.k.size, pitch, stored_.shape.row_bytes});
    code.sync(Pipe::mte2, Pipe::vector, "x1 rows ready");
    const Count together = width < longest_strided_row ? rows : 1;
    for (Bytes column = 0; column < width; column += block_bytes) {
        for (Elements row = 0; row < rows; row += together) {
            code.emit(Copy{in_ub(ub_half_ + nz_offset(height, row, column)), in_ub(row * pitch + column), together,
                           block_bytes, block_bytes, pitch});
        }
    }
    code.sync(Pipe::vector, Pipe::mte3, "x1 strips ready");
    code.emit(Copy{in_l1(l1), in_ub(ub_half_), 1, height * width});
    code.sync(Pipe::mte3, Pipe::vector, "x1 strips free");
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
    prefetch(chunk);
    held_ = std::exchange(on_its_way_, std::nullopt);
    code_.wait(held_->ready);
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
