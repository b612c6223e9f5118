#include "kernels/toolkit/matmul/write_out.hpp"

#include <algorithm>

#include "kernels/toolkit/matmul/operand.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {
namespace {

constexpr Count output_cleared_flag = 11;

}  // namespace

WriteOut::WriteOut(Assembler& code, const Soc& soc, const MatmulTensors& tensors, const WriteOutOptions& options,
                   Allocator& l1)
    : code_(code),
      soc_(soc),
      tensors_(tensors),
      options_(options),
      conversion_(tensors.conversion()),
      scales_(code, {Pipe::mte2, Pipe::mte1, "L1 scales ready", "L1 scales free"}, l1,
              conversion_.per_channel && !soc.is_310p() ? options.block_n * scale_word_bytes : 0, 1) {
    if (!conversion_.per_channel && conversion_.to != DType::int32) code.emit(tensors.per_tensor_scale());
}

void WriteOut::write(const Block& block, Bytes sums) {
    if (soc_.is_310p()) {
        write_through_ub(block, sums);
    } else {
        write_through_fixpipe(block, sums);
    }
}

/// Scale words are fetched for every block, after its last MMAD is issued. The next block's loads queue behind that
/// fetch, which itself waits for the previous block's FIXPIPE.
void WriteOut::write_through_fixpipe(const Block& block, Bytes sums) {
    Bytes words = 0;
    if (conversion_.per_channel) {
        const Bytes bytes = block.n.size * scale_word_bytes;
        words = scales_.acquire();
        code_.sync(Pipe::fixpipe, Pipe::mte2, "scale words free");
        if (block.n.size % fractal_rows == 0) {
            code_.emit(Copy{in_l1(words), tensors_.scale_of(block), 1, bytes});
        } else {
            code_.emit(Nd2Nz{words, tensors_.scale_of(block), 1, bytes, bytes, 1});
        }
        code_.sync(Pipe::mte2, Pipe::fixpipe, "scale words ready");
        scales_.publish();
    }
    const Elements width = conversion_.per_channel ? scale_table_columns(block.n.size) : block.n.size;
    for (Count part = 0; part < block.n.pieces(width); ++part) {
        const Span columns = block.n.piece(part, width);
        if (conversion_.per_channel) {
            code_.emit(LoadTable{Space::fixpipe_buffer, words + part * width * scale_word_bytes,
                                 round_up(columns.size, fractal_rows) * scale_word_bytes});
        }
        code_.barrier(Pipe::fixpipe);
        code_.emit(Fixpipe{.dst = tensors_.out_of(block.pass, block.m.first, columns.first),
                           .src = sums + sums_bytes(block.m.size, part * width),
                           .m = block.m.size,
                           .n = columns.size,
                           .pitch = tensors_.out_pitch(),
                           .conversion = conversion_,
                           .unit_flag = options_.unit_flag,
                           .atomic = options_.adds});
    }
    if (conversion_.per_channel) scales_.release();
}

/// The converted strips land in the first half of UB. The second holds the scale words, and then the rows.
void WriteOut::write_through_ub(const Block& block, Bytes sums) {
    const Bytes second_half = ub_half_bytes(soc_);
    code_.sync(Pipe::mte3, Pipe::vector, "UB free for sums");
    if (conversion_.per_channel) {
        code_.sync(Pipe::mte3, Pipe::mte2, "UB free for scale words");
        code_.load_blocks(second_half, tensors_.scale_of(block), block.n.size * scale_word_bytes,
                          options_.block_n * scale_word_bytes);
        code_.sync(Pipe::mte2, Pipe::vector, "scale words ready");
    }
    code_.sync(Pipe::scalar, Pipe::vector, "scalar scale ready");
    convert_into_ub(code_, block, sums, conversion_, 0, second_half);
    code_.sync(Pipe::vector, Pipe::mte3, "strips converted");
    code_.sync(Pipe::mte3, Pipe::vector, "UB free for rows");

    const Bytes pitch = round_up(block.n.size * size_of(conversion_.to), block_bytes);
    strips_to_rows(block, second_half, pitch);
    code_.sync(Pipe::vector, Pipe::mte3, "rows ready");
    store_rows(block, second_half, pitch);
    code_.sync(Pipe::mte3, Pipe::mte2, "rows stored");  // holds back the next block's loads
}

/// Moves whole fractals in 16-bit lanes, but of a ragged last strip only the lanes that hold results.
void WriteOut::strips_to_rows(const Block& block, Bytes rows, Bytes pitch) {
    const Elements height = round_up(block.m.size, fractal_rows);
    const Span row_bytes{0, round_up(block.n.size * size_of(conversion_.to), 2)};
    const Count together = pitch < longest_strided_row ? height : blocks_per_repeat;
    for (Count strip = 0; strip < row_bytes.pieces(block_bytes); ++strip) {
        const Span bytes = row_bytes.piece(strip, block_bytes);
        for (Elements row = 0; row < height; row += together) {
            code_.emit(Copy{in_ub(rows + row * pitch + bytes.first), in_ub(nz_offset(height, row, bytes.first)),
                            together, bytes.size, pitch, block_bytes});
        }
    }
}

/// The 310P stores whole blocks of 32 bytes, and a row at a time unless every row of the pass is made of such blocks.
/// A row that is shorter than one is padded with zeros and added to the cleared output.
void WriteOut::store_rows(const Block& block, Bytes rows, Bytes pitch) {
    const Bytes element = size_of(conversion_.to);
    const Bytes bytes = block.n.size * element;
    const Bytes out_pitch = tensors_.out_pitch();
    const Address out = tensors_.out_of(block.pass, block.m.first, block.n.first);
    const bool has_ragged_end = bytes > block_bytes && bytes % block_bytes != 0;
    const Count together = (block.pass.n.size * element | out_pitch | bytes) % block_bytes == 0 ? block.m.size : 1;
    if (has_ragged_end) code_.sync(Pipe::vector, Pipe::scalar, "rows ready to realign");
    for (Elements row = 0; row < block.m.size; row += together) {
        code_.emit(Copy{.dst = out + row * out_pitch,
                        .src = in_ub(rows + row * pitch),
                        .bursts = together,
                        .bytes = has_ragged_end ? round_down(bytes, block_bytes) : bytes,
                        .dst_pitch = out_pitch,
                        .src_pitch = pitch,
                        .atomic = bytes < block_bytes});
        const Bytes last_block = bytes - block_bytes;
        if (has_ragged_end) store_ragged_end(out + (row * out_pitch + last_block), rows + row * pitch + last_block);
    }
}

/// The last 32 bytes of a row are realigned, and stored overlapping what comes before them.
void WriteOut::store_ragged_end(const Address& dst, Bytes src) {
    code_.sync(Pipe::mte3, Pipe::vector, "row's end free");
    code_.emit(Gather{{0, block_bytes}, {src, block_bytes}, 1, 1, block_bytes});
    code_.emit(Copy{dst, in_ub(0), 1, block_bytes});
    code_.assume_after(Pipe::vector);
    code_.barrier(Pipe::mte3);
}

void convert_into_ub(Assembler& code, const Block& block, Bytes sums, const Conversion& conversion, Bytes dst,
                     Bytes table) {
    const Count strips = block.n.pieces(fractal_rows);
    const Elements rows = round_up(block.m.size, fractal_rows);
    const bool as_int8 = conversion.to == DType::int8;
    const bool all_at_once = !as_int8 && (!conversion.per_channel || block.n.size <= fractal_rows);
    if (all_at_once) return code.emit(L0cToUb{dst, sums, strips, rows, conversion, table});
    for (Count strip = 0; strip < strips; ++strip) {
        code.emit(L0cToUb{.dst = dst + (as_int8 ? strip / 2 : strip) * rows * block_bytes,
                          .src = sums + sums_bytes(rows, strip * fractal_rows),
                          .rows = rows,
                          .conversion = conversion,
                          .table = table + strip * fractal_rows * scale_word_bytes,
                          .half = as_int8 ? strip % 2 : 0});
    }
}

void clear_output(Assembler& code, const Soc& soc, const MatmulTensors& tensors, Count matrices, Count core,
                  Count cores) {
    const Bytes most_zeros = soc.is_310p() ? 64 * kib : round_down(soc.l1_bytes, block_bytes);
    const Span output{0, matrices * tensors.m * tensors.out_pitch()};
    const Span share = output.piece(core, round_up(output.pieces(cores), soc.l2_line_bytes));
    if (share.size > 0) {
        const Bytes zeros = std::min(most_zeros, round_up(share.size, block_bytes));
        if (soc.is_310p()) {
            code.emit(VectorOp{.opcode = VectorOpcode::dup, .lanes = zeros / size_of(DType::float32)});
        } else {
            code.emit(Fill{0, zeros});
        }
        code.sync(soc.is_310p() ? Pipe::vector : Pipe::mte2, Pipe::mte3, "zeros ready");
        for (Count part = 0; part < share.pieces(zeros); ++part) {
            const Span bytes = share.piece(part, zeros);
            code.emit(Copy{tensors.out + bytes.first, soc.is_310p() ? in_ub(0) : in_l1(0), 1, bytes.size});
        }
        code.emit(Barrier{});
    }
    code.emit(CrossSet{Pipe::mte3, output_cleared_flag, "output cleared", Scope::chip});
    code.emit(CrossWait{output_cleared_flag, "output cleared", Scope::chip});
}

}  // namespace cubesim
