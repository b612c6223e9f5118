// The per-token opt kernel's epilogue. While the cube works, it multiplies the two scales for the whole block.
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {
namespace {

/// The library keeps the end of UB for this, whether or not the kernel sends any.
constexpr Bytes mailbox_message_bytes = 128;

class ScalesFirstEpilogue final : public Epilogue {
public:
    ScalesFirstEpilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options)
        : Epilogue(code, tensors, options, {.tokens = 1, .token_rows = options.block_m}),
          factors_(ub_.take(options.block_m * row_bytes(float_bytes))),
          wide_scales_(
              ub_.take(tensors_.per_channel && tensors_.scale_dtype != DType::float32 ? row_bytes(float_bytes) : 0)),
          spare_rows_(
              round_down((options.ub_bytes - mailbox_message_bytes - ub_.used()) / block_bytes, floats_per_block)) {}

    void prepare(const Block& block) override {
        if (block.pass.place_in_row == 0) {
            if (block.serial > 0) tokens_.release();
            row_tokens_ = fetch_tokens(block.m);
            tokens_.publish();
        }
        const Elements width = round_up(block.n.size, fractal_rows);
        vector_.broadcast_column(factors_, row_tokens_, ub_.used(), block.m.size, width, spare_rows_);
        if (tensors_.per_channel) {
            multiply_by_channel_scales(block, width);
        } else {
            vector_.mul_by_scale(factors_, block.m.size * width);
            vector_.barrier();
        }
        if (tensors_.float_bias()) block_bias_ = fetch_bias(block);
    }

    void finish(const Block& block, Span rows, const Slot& slot) override {
        if (tensors_.float_bias()) {
            bias_.publish();
            block_bias_ = widen_bias(block, block_bias_);
            // The vendor releases a float32 bias here too, before it has been added. Our ring has a spare buffer.
            if (tensors_.bias_dtype == DType::float32) vector_.barrier();
            bias_.release();
        }
        Epilogue::finish(block, rows, slot);
    }

private:
    void multiply_by_channel_scales(const Block& block, Elements width) {
        Bytes scales = fetch_scales(block);
        scales_.publish();
        if (tensors_.scale_dtype != DType::float32) {
            vector_.cast(wide_scales_, DType::float32, scales, tensors_.scale_dtype, block.n.size);
            vector_.barrier();
            scales = wide_scales_;
        }
        for (Count row = 0; row < block.m.size; ++row) {
            const Bytes factors = factors_ + row * width * float_bytes;
            vector_.mul(factors, factors, scales, block.n.size);
        }
        vector_.barrier();
        scales_.release();
    }

    void finish_slice(const Block& block, Span rows, const Slot& slot) override {
        const Elements width = round_up(block.n.size, fractal_rows);
        const Bytes values = factors_ + (rows.first - block.m.first) * width * float_bytes;
        const Bytes results = results_.acquire();
        const Bytes sums = fetch_sums(block, rows, slot, width);
        sums_.publish();
        vector_.cast(floats_, DType::float32, sums, DType::int32, rows.size * width);
        vector_.barrier();
        vector_.mul(values, values, floats_, rows.size * width);
        vector_.barrier();
        if (tensors_.float_bias()) {
            for (Count row = 0; row < rows.size; ++row) {
                const Bytes totals = values + row * width * float_bytes;
                vector_.add(totals, totals, block_bias_, block.n.size);
            }
            vector_.barrier();
        }
        vector_.cast(results, tensors_.out_dtype, values, DType::float32, rows.size * width);
        sums_.release();
        store(block, rows, results);
    }

    Bytes factors_;
    Bytes wide_scales_;
    Count spare_rows_;  ///< how many blocks of UB are left for the broadcast
    Bytes row_tokens_ = 0;
    Bytes block_bias_ = 0;
};

}  // namespace

std::unique_ptr<Epilogue> make_scales_first_epilogue(Assembler& code, const MatmulTensors& tensors,
                                                     const EpilogueOptions& options) {
    return std::make_unique<ScalesFirstEpilogue>(code, tensors, options);
}

}  // namespace cubesim
