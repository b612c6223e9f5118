// Follows op_kernel/grouped_matmul_quant_mixcore.h of ops-transformer 9.1.0.
#include "kernels/grouped_matmul/epilogue.hpp"

namespace cubesim {

void GroupedEpilogue::prepare(const Block& block) {
    block_scales_ = fetch(scales_, tensors_.scale_of(block));
    scales_.publish();
}

void GroupedEpilogue::finish(const Block& block, Span rows, const TensorView& slot) {
    for (Count slice = vector_cores_ - 1 - vector_core_; slice < rows.pieces(options_.slice_rows);
         slice += vector_cores_)
        finish_slice(block, rows.piece(slice, options_.slice_rows), slot);
    scales_.free();
}

void GroupedEpilogue::finish_slice(const Block& block, Span rows, const TensorView& slot) {
    const TensorView sums = fetch_sums(block, rows, slot, round_up(block.n.size, fractal_rows));
    sums_.enque();
    const TensorView tokens = tensors_.per_token() ? spread_token_scales(rows) : TensorView{};
    sums_.deque();
    const TensorView results = results_.alloc().reshape(sums.extent());
    const TensorView floats = floats_.reshape(sums.extent());
    const TensorView moved = dequantised_.reshape(sums.extent());

    dequantiser_.multiply(floats, sums, block_scales_);
    if (!dequantiser_rounds_) {
        core_.adds(moved, floats, 0.0F);
        core_.barrier(Pipe::vector);
    }
    if (tensors_.per_token()) {
        core_.mul(floats, moved, tokens, By::repeats);
        core_.barrier(Pipe::vector);
    }
    core_.cast(results, dequantiser_rounds_ || tensors_.per_token() ? floats : moved);
    core_.barrier(Pipe::vector);
    sums_.free();
    store(block, rows, results);
}

TensorView GroupedEpilogue::spread_token_scales(Span rows) {
    const TensorView tokens = fetch(tokens_, tensors_.token_scale->columns(rows));
    tokens_.publish();
    TensorView blocks = core_.brcb(token_blocks_, tokens);
    tokens_.free();
    return blocks;
}

}  // namespace cubesim
