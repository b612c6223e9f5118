// The per-token opt kernel's epilogue. While the cube works, it multiplies the two scales for the whole block.
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {
namespace {

/// The library keeps the end of UB for this, whether or not the kernel sends any.
constexpr Bytes mailbox_message_bytes = 128;

class ScalesFirstEpilogue final : public Epilogue {
public:
    ScalesFirstEpilogue(AiCore& core, const MatmulTensors& tensors, const EpilogueOptions& options)
        : Epilogue(core, tensors, options, {.tokens = 1, .token_rows = options.block_m}) {}

    void prepare(const OutputBlock& block) override {
        if (block.pass.place_in_row == 0) {
            if (block.serial > 0) tokens_.free();
            row_tokens_ = fetch(tokens_, tensors_.token_scale->columns(block.m));
            tokens_.publish();
        }
        const TensorView factors = factors_of(block);
        core_.broadcast_column(factors, row_tokens_, token_blocks_);
        if (tensors_.per_channel) {
            const TensorView scales = fetch(scales_, tensors_.scale_of(block));
            scales_.publish();
            const TensorView used = factors.columns({0, block.n.size});
            core_.mul(used, used, widen(wide_scales_, scales));
        } else {
            core_.muls(factors, factors, Register::scale);
        }
        core_.barrier(Pipe::vector);
        if (tensors_.per_channel) scales_.free();
        if (tensors_.float_bias()) block_bias_ = fetch(bias_, tensors_.bias_of(block));
    }

    void finish(const OutputBlock& block, Span rows, const TensorView& slot) override {
        if (tensors_.float_bias()) {
            bias_.publish();
            block_bias_ = widen(wide_bias_, block_bias_);
            // The vendor frees a float32 bias here too, before it has been added. Our queue has a spare buffer.
            if (bias_dtype_ == DType::float32) core_.barrier(Pipe::vector);
            bias_.free();
        }
        Epilogue::finish(block, rows, slot);
    }

private:
    TensorView factors_of(const OutputBlock& block) const {
        return factors_.reshape({block.m.size, round_up(block.n.size, fractal_rows)});
    }

    void finish_slice(const OutputBlock& block, Span rows, const TensorView& slot) override {
        const TensorView values = factors_of(block).rows({rows.first - block.m.first, rows.size});
        const TensorView floats = floats_.reshape(values.extent());
        const TensorView results = results_.alloc().reshape(values.extent());
        const TensorView sums = fetch_sums(block, rows, slot, values.columns());
        sums_.publish();
        core_.cast(floats, sums);
        core_.barrier(Pipe::vector);
        core_.mul(values, values, floats);
        core_.barrier(Pipe::vector);
        if (tensors_.float_bias()) {
            const TensorView totals = values.columns({0, block.n.size});
            core_.add(totals, totals, block_bias_);
            core_.barrier(Pipe::vector);
        }
        core_.cast(results, values);
        sums_.free();
        store(block, rows, results);
    }

    /// The broadcast takes what is left of UB, in whole repeats.
    Count blocks_left() const {
        const Bytes left = options_.ub_bytes - mailbox_message_bytes - core_.used(Space::ub);
        return round_down(left / data_block_bytes, blocks_per_repeat);
    }

    const TensorView factors_ = core_.ub(DType::float32, {options_.block_m, options_.block_n});
    const TensorView wide_scales_ =
        core_.ub(DType::float32, row_if(tensors_.per_channel&& tensors_.scale.dtype != DType::float32));
    const TensorView token_blocks_ = core_.ub(DType::float32, {blocks_left(), floats_per_block});
    TensorView row_tokens_;
    TensorView block_bias_;
};

}  // namespace

std::unique_ptr<Epilogue> make_scales_first_epilogue(AiCore& core, const MatmulTensors& tensors,
                                                     const EpilogueOptions& options) {
    return std::make_unique<ScalesFirstEpilogue>(core, tensors, options);
}

}  // namespace cubesim
