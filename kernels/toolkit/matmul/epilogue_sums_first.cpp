// The epilogue built on the library's dequantiser. Scales and bias are fetched again for every slice.
#include "kernels/toolkit/matmul/dequantiser.hpp"
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {
namespace {

class SumsFirstEpilogue final : public Epilogue {
public:
    SumsFirstEpilogue(AiCore& core, const MatmulTensors& tensors, const EpilogueOptions& options, Count buffers)
        : Epilogue(core, tensors, options,
                   {.inputs = buffers, .scales = buffers, .tokens = buffers, .token_rows = options.slice_rows}) {}

private:
    /// Rows of sums are whole blocks of int32, and rows of results whole blocks of 16-bit values. The first step that
    /// writes to a buffer of the second width goes row by row where the two differ.
    void finish_slice(const OutputBlock& block, Span rows, const TensorView& slot) override {
        const Extent wide{rows.size, round_up(block.n.size, fractal_rows)};
        const bool late_results = options_.single_inputs;
        TensorView results;
        std::optional<TensorView> bias;
        std::optional<TensorView> scales;

        if (!late_results) results = results_.alloc().reshape(wide);
        const TensorView sums = fetch_sums(block, rows, slot, round_up(block.n.size, floats_per_block));
        sums_.publish();
        if (tensors_.float_bias()) bias = fetch(bias_, tensors_.bias_of(block));
        bias_.publish_without_flag();  // the next flag from MTE2 covers it
        if (tensors_.per_channel) {
            scales = fetch(scales_, tensors_.scale_of(block));
            scales_.publish();
        } else if (!tensors_.per_token()) {
            core_.sync(Pipe::mte2, Pipe::vector, "bias ready");
        }

        TensorView values = dequantise(sums, scales);
        if (tensors_.per_token()) values = scale_by_token(floats_.reshape(wide), values, rows);
        if (bias) values = add_bias(floats_.reshape(wide), values, *bias);
        if (late_results) {
            sums_.free();
            results = results_.alloc().reshape(wide);
        }
        if (tensors_.per_token()) core_.barrier(Pipe::vector);
        core_.cast(results.first(values.extent()), values);
        if (!tensors_.per_token()) core_.barrier(Pipe::vector);
        if (!late_results) sums_.free();
        store(block, rows, results);
    }

    TensorView dequantise(const TensorView& sums, const std::optional<TensorView>& scales) {
        const TensorView products = floats_.reshape(sums.extent());
        const TensorView moved = dequantised_.reshape(sums.extent());
        dequantiser_.multiply(products, sums, scales);
        if (goes_on_in_float32_) {
            core_.adds(moved, products, 0.0F);
            core_.barrier(Pipe::vector);
        }
        if (scales) scales_.free();
        return goes_on_in_float32_ ? moved : products;
    }

    TensorView scale_by_token(const TensorView& products, const TensorView& values, Span rows) {
        const TensorView tokens = fetch(tokens_, tensors_.token_scale->columns(rows));
        tokens_.publish();
        const TensorView by_row = token_rows_.reshape(values.extent());
        core_.broadcast_column(by_row, tokens, token_blocks_);
        core_.barrier(Pipe::vector);
        core_.mul(products.first(values.extent()), by_row, values);
        tokens_.free();
        return products;
    }

    TensorView add_bias(const TensorView& totals, const TensorView& values, const TensorView& bias) {
        const Span columns{0, bias.columns()};
        core_.barrier(Pipe::vector);
        core_.add(totals.columns(columns), values.columns(columns), widen(wide_bias_, bias));
        core_.barrier(Pipe::vector);
        bias_.free();
        return totals;
    }

    const bool goes_on_in_float32_ = tensors_.per_token() || tensors_.float_bias();
    Dequantiser dequantiser_{core_, options_.block_n};
    const TensorView dequantised_ = core_.ub(DType::float32, slice_if(goes_on_in_float32_));
    const TensorView token_rows_ = core_.ub(DType::float32, slice_if(tensors_.per_token()));
    const TensorView token_blocks_ = core_.ub_for_brcb(tokens_at_once_.columns);
};

}  // namespace

std::unique_ptr<Epilogue> make_sums_first_epilogue(AiCore& core, const MatmulTensors& tensors,
                                                   const EpilogueOptions& options) {
    return std::make_unique<SumsFirstEpilogue>(core, tensors, options, options.single_inputs ? 1 : 2);
}

}  // namespace cubesim
