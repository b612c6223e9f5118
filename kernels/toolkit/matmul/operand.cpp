#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {

L1Cache::L1Cache(AiCore& core, const Soc& soc, const TensorView& operand, Bytes max_pitch, const FlagNames& names,
                 Bytes size, Count stages)
    : core_(core),
      soc_(soc),
      stored_(operand.with(&TensorView::transposed, false)),
      along_k_(operand.transposed),
      max_pitch_(max_pitch),
      queue_(core, {Space::l1, through_ub_ ? Pipe::mte3 : Pipe::mte2, Pipe::mte1}, names, {DType::int8, size},
             {stages}) {}

void L1Cache::reserve_head(Count chunks) {
    head_chunks_ = chunks;
    if (chunks > 0) head_ = core_.buffer(Space::l1, {DType::int8, queue_.tile().extent()}, chunks);
}

void L1Cache::restart_head(bool was_used) {
    head_filled_ = 0;
    if (was_used && head_chunks_ > 0) core_.sync(Pipe::mte1, Pipe::mte2, "L1 head free");
}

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
    TensorView src =
        stored_.matrix(chunk.matrix).slice(along_k_ ? chunk.k : chunk.lines, along_k_ ? chunk.lines : chunk.k);
    src.bypass_l2 = chunk.bypass_l2;
    // A transposing load takes a square tile at a time.
    const Elements height = round_up(src.rows(), along_k_ ? fractal_depth(src.dtype) : fractal_rows);
    const bool is_in_head = head_filled_ < head_chunks_;
    const TensorView buffer = is_in_head ? head_.matrix(head_filled_++) : queue_.alloc();
    const TensorView tile = buffer.as(src.dtype).as_nz({height, src.columns()});
    if (src.is_nz()) {
        const Span whole_fractals{0, round_up(src.rows(), fractal_rows)};
        core_.copy(tile.rows(whole_fractals), src.rows(whole_fractals));
    } else if (through_ub_) {
        copy_through_ub(tile, src);
    } else {
        core_.nd2nz(tile, src, max_pitch_);
    }
    is_in_head ? core_.sync(Pipe::mte2, Pipe::mte1, "L1 head ready") : queue_.enque();
    on_its_way_ = {chunk, tile.origin.offset, height, is_in_head};
}

/// Without ND2NZ, rows go to one half of UB, and the vector unit reorders them into the other. It reorders whole
/// fractals, and the copy to L1 is as long as the rows were with their padding.
void L1Cache::copy_through_ub(const TensorView& tile, const TensorView& src) {
    const Extent padded{tile.rows(), round_up(src.columns(), data_block_bytes)};
    const TensorView rows = ub_half(soc_, 0, DType::int8).reshape({padded.rows, ub_row_pitch(padded.columns)});
    const TensorView strips = ub_half(soc_, 1, DType::int8);

    core_.sync(Pipe::vector, Pipe::mte2, "x1 rows free");
    if (src.pitch % data_block_bytes == 0) {
        const Extent whole_blocks{src.rows(), padded.columns};
        core_.copy(rows.first(whole_blocks), src.first(whole_blocks), {.burst_per_row = true});
    } else {
        for (Elements row = 0; row < src.rows(); ++row)
            core_.copy_blocks(rows.row(row).first(src.columns()), src.row(row));
    }
    core_.sync(Pipe::mte2, Pipe::vector, "x1 rows ready");
    zero_padding(rows, src);
    core_.reorder(strips.as_nz(padded), rows.first(padded), padded.columns < longest_strided_row ? padded.rows : 1);
    core_.sync(Pipe::vector, Pipe::mte3, "x1 strips ready");
    core_.copy(tile.reshape(rows.matrix_bytes()), strips.first(rows.matrix_bytes()));
    core_.sync(Pipe::mte3, Pipe::vector, "x1 strips free");
}

/// Timing only: no result depends on these zeros. The vendor zeroes the tails of ragged rows with a masked DUP, eight
/// rows to a repeat. Our DUP has no mask, so it runs as many repeats on the other half of UB, which is overwritten
/// next.
void L1Cache::zero_padding(const TensorView& rows, const TensorView& src) {
    const bool has_ragged_rows = src.pitch % fractal_rows != 0 && round_up(src.columns(), 2) % data_block_bytes != 0;
    if (has_ragged_rows) {
        const Count repeats = ceil_div(src.rows(), blocks_per_repeat);
        const TensorView stand_in = ub_half(soc_, 1, DType::float32).reshape({repeats, vector_lanes});
        for (const Span part : cut(repeats, rows.pitch < longest_strided_row ? repeats : 1))
            core_.dup(stand_in.rows(part), 0.0F, By::repeats);
        core_.barrier(Pipe::vector);
    }
    if (const Elements missing = rows.rows() - src.rows())
        core_.dup(rows.row(src.rows()).as(DType::float32).reshape(missing * rows.pitch / float_bytes), 0.0F);
}

void L1Cache::release() {
    if (held_ && !held_->is_in_head) queue_.free();
    held_.reset();
}

void L1Cache::release_unless(const Chunk& wanted) {
    if (held_ && held_->chunk != wanted) release();
}

}  // namespace cubesim
