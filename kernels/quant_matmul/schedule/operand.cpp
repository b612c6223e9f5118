#include "kernels/quant_matmul/schedule/operand.hpp"

namespace cubesim {

Operand Operand::x1(const KernelSetup& setup) {
    const Problem& problem = setup.problem;
    Operand operand;
    operand.start_ = setup.x1;
    operand.shape_ = problem.x1_shape();
    operand.format_ = problem.x1_format;
    operand.batch_ = problem.x1_batch;
    operand.out_batch_ = problem.out_batch();
    operand.rows_run_along_k_ = problem.transpose_x1;
    operand.through_ub_ = setup.soc.is_310p() && problem.x1_format == Format::nd;
    operand.has_load3d_ = !is_pp(setup.tiling.kernel);
    operand.ub_half_ = ub_half_bytes(setup.soc);
    return operand;
}

Operand Operand::x2(const KernelSetup& setup) {
    const Problem& problem = setup.problem;
    Operand operand;
    operand.start_ = setup.x2;
    operand.shape_ = problem.x2_shape();
    operand.format_ = problem.x2_format;
    operand.batch_ = problem.x2_batch;
    operand.out_batch_ = problem.out_batch();
    operand.l0_ = Space::l0b;
    operand.rows_run_along_k_ = !problem.transpose_x2;
    operand.bypass_l2_ = !setup.soc.is_310p() && problem.m <= setup.tiling.base_m;  // no byte of it is read twice
    return operand;
}

/// A transposing load takes 32 rows at a time.
Elements Operand::l1_height(const Chunk& chunk) const {
    return rows_run_along_k_ ? round_up(chunk.k.size, fractal_depth) : round_up(chunk.lines.size, fractal_rows);
}

void Operand::copy_to_l1(Assembler& code, const Chunk& chunk, Bytes l1) const {
    const Span rows = rows_run_along_k_ ? chunk.k : chunk.lines;
    const Span columns = rows_run_along_k_ ? chunk.lines : chunk.k;
    const Address matrix = start_ + chunk.matrix * shape_.matrix_bytes(format_);
    if (format_ == Format::nz) {
        return code.emit(Copy{.dst = in_l1(l1),
                              .src = matrix + nz_offset(shape_.nz_height(), rows.first, columns.first),
                              .bursts = columns.pieces(block_bytes),
                              .bytes = round_up(rows.size, fractal_rows) * block_bytes,
                              .dst_pitch = l1_height(chunk) * block_bytes,
                              .src_pitch = shape_.nz_height() * block_bytes,
                              .bypass_l2 = bypass_l2_});
    }
    const Address src = matrix + (rows.first * shape_.row_bytes + columns.first);
    if (through_ub_) return copy_through_ub(code, src, chunk, l1);
    code.emit(Nd2Nz{l1, src, rows.size, columns.size, shape_.row_bytes, l1_height(chunk), bypass_l2_});
}

/// The 310P has no ND2NZ: rows go to one half of UB, and the vector unit reorders them into the other.
void Operand::copy_through_ub(Assembler& code, const Address& src, const Chunk& chunk, Bytes l1) const {
    const Bytes width = round_up(chunk.k.size, block_bytes);
    const Bytes pitch = ub_row_pitch(width);
    const Elements rows = chunk.lines.size;
    const Elements height = l1_height(chunk);

    code.sync(Pipe::vector, Pipe::mte2, "x1 rows free");
    code.emit(Copy{in_ub(0), src, rows, chunk.k.size, pitch, shape_.row_bytes});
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

void Operand::load_to_l0(Assembler& code, const Chunk& chunk, Bytes l1, Span lines, Span k, Bytes l0) const {
    const Elements height = l1_height(chunk);
    const Elements first_line = lines.first - chunk.lines.first;
    const Elements first_k = k.first - chunk.k.first;
    const Fractals wide = lines.pieces(fractal_rows);
    const Fractals deep = k.pieces(fractal_depth);
    const Bytes strip = height * block_bytes;
    const Address dst{l0_, l0};
    const Bytes src =
        l1 + (rows_run_along_k_ ? nz_offset(height, first_k, first_line) : nz_offset(height, first_line, first_k));
    const auto repeat_load = [&](Count loads, Bytes dst_step, Bytes src_step, Load2d load) {
        for (Count i = 0; i < loads; ++i, load.dst.offset += dst_step, load.src += src_step) code.emit(load);
    };

    // In L0A the fractals of one line of fractals follow one another; in L0B, those of one depth.
    if (l0_ == Space::l0a) {
        if (rows_run_along_k_) {
            repeat_load(lines.pieces(block_bytes), 2 * deep * fractal_bytes, strip,
                        {dst, src, deep, 1, 0, deep - 1, true});
        } else if (has_load3d_) {
            code.emit(Load3d{l0, l1, height, first_line, first_k, wide * fractal_rows, deep * fractal_depth});
        } else {
            repeat_load(wide, deep * fractal_bytes, fractal_bytes, {dst, src, deep, height / fractal_rows});
        }
    } else if (rows_run_along_k_) {
        // With an odd `wide`, each load writes one fractal too many. The next overwrites it; the last is never read.
        repeat_load(deep, wide * fractal_bytes, 2 * fractal_bytes,
                    {dst, src, lines.pieces(block_bytes), height / fractal_depth, 1, 0, true});
    } else if (wide * fractal_rows == height) {
        code.emit(Load2d{dst, src, wide * deep});
    } else if (wide >= deep) {
        repeat_load(deep, wide * fractal_bytes, strip, {dst, src, wide});
    } else {
        repeat_load(wide, fractal_bytes, fractal_bytes, {dst, src, deep, height / fractal_rows, wide - 1});
    }
}

}  // namespace cubesim
