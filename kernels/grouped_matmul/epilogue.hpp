// The grouped kernel's epilogue: (sum x channel scale) x token scale, with the channel scales fetched once a block.
// Follows op_kernel/grouped_matmul_quant_mixcore.h of ops-transformer 9.1.0.
#pragma once

#include "kernels/toolkit/matmul/dequantiser.hpp"
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {

class GroupedEpilogue final : public Epilogue {
public:
    /// `vector_cores` take the slices of a block in turn, starting with the last of them.
    GroupedEpilogue(AiCore& core, const MatmulTensors& tensors, const EpilogueOptions& options, Count vector_core,
                    Count vector_cores)
        : Epilogue(core, tensors, options, {.token_rows = options.slice_rows}),
          vector_core_(vector_core),
          vector_cores_(vector_cores) {}

    void prepare(const OutputBlock& block) override {
        block_scales_ = fetch(scales_, tensors_.scale_of(block));
        scales_.publish();
    }

    void finish(const OutputBlock& block, Span rows, const TensorView& slot) override {
        for (Count slice = vector_cores_ - 1 - vector_core_; slice < rows.pieces(options_.slice_rows);
             slice += vector_cores_)
            finish_slice(block, rows.piece(slice, options_.slice_rows), slot);
        scales_.free();
    }

private:
    void finish_slice(const OutputBlock& block, Span rows, const TensorView& slot) override {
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

    TensorView spread_token_scales(Span rows) {
        const TensorView tokens = fetch(tokens_, tensors_.token_scale->columns(rows));
        tokens_.publish();
        TensorView blocks = core_.brcb(token_blocks_, tokens);
        tokens_.free();
        return blocks;
    }

    Count vector_core_;
    Count vector_cores_;
    /// The library's dequantiser can round to bfloat16 itself. For anything else it hands over float32.
    const bool dequantiser_rounds_ = tensors_.out.dtype == DType::bfloat16 && !tensors_.per_token();
    Dequantiser dequantiser_{core_, options_.block_n};
    const TensorView dequantised_ = core_.ub(DType::float32, slice_if(!dequantiser_rounds_));
    const TensorView token_blocks_ = core_.ub_for_brcb(tokens_at_once_.columns);
    TensorView block_scales_;
};

}  // namespace cubesim
