#include "kernels/toolkit/matmul/write_out.hpp"

#include <algorithm>

#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {

void WriteOut::write_to(const TensorView& out, const OutputBlock& block, const TensorView& sums) {
    const TensorView words = has_table_ ? fetch_scale_words(block) : TensorView{};
    for (const Span columns : cut(block.n.size, has_table_ ? scale_table_columns(block.n.size) : block.n.size)) {
        if (has_table_) {
            const TensorView part = words.columns({columns.first, round_up(columns.size, fractal_rows)});
            core_.copy(TensorView::at({Space::fixpipe_buffer}, {part.dtype, part.extent()}), part);
        }
        core_.barrier(Pipe::fixpipe);
        core_.fixpipe(out.columns(columns), sums.columns(columns),
                      {.per_channel = has_table_, .unit_flag = options_.unit_flag, .atomic = options_.adds});
    }
    if (has_table_) words_.free();
}

/// Scale words are fetched for every block, after its last MMAD is issued. The next block's loads queue behind that
/// fetch, which itself waits for the previous block's FIXPIPE.
TensorView WriteOut::fetch_scale_words(const OutputBlock& block) {
    TensorView words = words_.alloc(block.n.size);
    core_.sync(Pipe::fixpipe, Pipe::mte2, "scale words free");
    if (block.n.size % fractal_rows == 0) {
        core_.copy(words, tensors_.scale_of(block));
    } else {
        core_.nd2nz(words, tensors_.scale_of(block));
    }
    core_.sync(Pipe::mte2, Pipe::fixpipe, "scale words ready");
    words_.publish();
    return words;
}

/// The converted strips land in the first half of UB. The second holds the scale words, and then the rows.
void WriteOut::write_through_ub(const OutputBlock& block, const TensorView& sums) {
    const Extent whole_fractals{sums.height, block.n.size};
    const TensorView strips = ub_half(soc_, 0, tensors_.out.dtype).as_nz(whole_fractals);
    const TensorView rows = ub_half(soc_, 1, tensors_.out.dtype).as({tensors_.out.dtype, whole_fractals});
    std::optional<TensorView> words;
    core_.sync(Pipe::mte3, Pipe::vector, "UB free for sums");
    if (has_table_) {
        words = ub_half(soc_, 1, tensors_.scale.dtype).first(options_.block_n);
        core_.sync(Pipe::mte3, Pipe::mte2, "UB free for scale words");
        core_.copy_blocks(*words, tensors_.scale_of(block));
        core_.sync(Pipe::mte2, Pipe::vector, "scale words ready");
    }
    core_.sync(Pipe::scalar, Pipe::vector, "scalar scale ready");
    convert_into_ub(core_, strips, sums, words);
    core_.sync(Pipe::vector, Pipe::mte3, "strips converted");
    core_.sync(Pipe::mte3, Pipe::vector, "UB free for rows");

    // The vector unit moves 16-bit lanes, and of a ragged last strip only those that hold results.
    const Extent lanes{sums.height, ceil_div(rows.row_bytes(), size_of(DType::int16))};
    core_.reorder(rows.as(DType::int16).first(lanes), strips.as(DType::int16).first(lanes),
                  rows.pitch < longest_strided_row ? sums.height : blocks_per_repeat);
    core_.sync(Pipe::vector, Pipe::mte3, "rows ready");
    store_rows(block, rows.as_bytes());
    core_.sync(Pipe::mte3, Pipe::mte2, "rows stored");  // holds back the next block's loads
}

/// The 310P stores whole blocks of 32 bytes, and a row at a time unless every row of the pass is made of such blocks.
/// A row that is shorter than one is padded with zeros and added to the cleared output.
void WriteOut::store_rows(const OutputBlock& block, const TensorView& rows) {
    const TensorView out = tensors_.out_of(block, block.m).as_bytes();
    const Bytes bytes = out.columns();
    const bool all_whole =
        (block.pass.n.size * size_of(tensors_.out.dtype) | out.pitch | bytes) % data_block_bytes == 0;
    const bool has_ragged_end = bytes > data_block_bytes && bytes % data_block_bytes != 0;
    const Span body{0, has_ragged_end ? round_down(bytes, data_block_bytes) : bytes};
    const Span last_block{bytes - data_block_bytes, data_block_bytes};
    CopyOptions options{.burst_per_row = true};
    if (bytes < data_block_bytes) options.add_as = DType::int16;
    if (has_ragged_end) core_.sync(Pipe::vector, Pipe::scalar, "rows ready to realign");
    for (const Span part : cut(block.m.size, all_whole ? block.m.size : 1)) {
        core_.copy(out.slice(part, body), rows.slice(part, body), options);
        if (has_ragged_end) store_ragged_end(out.slice(part, last_block), rows.slice(part, last_block));
    }
}

/// The last 32 bytes of a row are realigned, and stored overlapping what comes before them.
void WriteOut::store_ragged_end(const TensorView& dst, const TensorView& src) {
    const TensorView aligned = ub_half(soc_, 0, DType::int8).reshape(data_block_bytes);
    core_.sync(Pipe::mte3, Pipe::vector, "row's end free");
    core_.gather(aligned, src.reshape(data_block_bytes));
    core_.copy(dst, aligned);
    core_.assume_after(Pipe::vector);
    core_.barrier(Pipe::mte3);
}

/// A C2UB makes int8, or takes a table, for only one strip at a time.
void convert_into_ub(AiCore& core, const TensorView& strips, const TensorView& sums,
                     const std::optional<TensorView>& words) {
    const bool by_strips = strips.dtype == DType::int8 || words;
    for (const Span columns : cut(sums.columns(), by_strips ? fractal_rows : sums.columns()))
        core.sums_to_ub(strips.columns(columns), sums.columns(columns), words ? words->columns(columns) : words);
}

/// A cube core has no UB, so there the zeros come from L1.
void clear_output(AiCore& core, const Soc& soc, const TensorView& out, Count index, Count cores) {
    constexpr Count cleared_flag = 11;
    const bool from_l1 = core.chip.has_vector_cores;
    const Span whole{0, out.end - out.origin.offset};
    const Span share = whole.piece(index, round_up(whole.pieces(cores), soc.l2_line_bytes));
    if (share.size > 0) {
        const Bytes room = from_l1 ? round_down(soc.l1_bytes, data_block_bytes) : 64 * kib;
        const Bytes bytes = std::min(room, round_up(share.size, data_block_bytes));
        const TensorView zeros = TensorView::at({from_l1 ? Space::l1 : Space::ub}, {DType::int8, bytes});
        if (from_l1) {
            core.emit(Fill{.bytes = bytes});
        } else {
            core.dup(zeros.as({DType::float32, bytes / float_bytes}), 0.0F);
        }
        core.sync(from_l1 ? Pipe::mte2 : Pipe::vector, Pipe::mte3, "zeros ready");
        for (const Span part : cut(share, bytes))
            core.copy(out.as({DType::int8, whole.size}).columns(part), zeros.first(part.size));
        core.emit(Barrier{});
    }
    core.emit(CrossSet{Pipe::mte3, cleared_flag, "output cleared", Scope::chip});
    core.emit(CrossWait{cleared_flag, "output cleared", Scope::chip});
}

}  // namespace cubesim
