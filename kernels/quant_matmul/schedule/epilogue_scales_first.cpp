// The per-token opt kernel's epilogue. While the cube works, it multiplies the two scales for the whole block.
#include "kernels/quant_matmul/schedule/epilogue.hpp"

namespace cubesim {
namespace {

class ScalesFirstEpilogue final : public Epilogue {
public:
    ScalesFirstEpilogue(Assembler& code, const KernelSetup& setup)
        : Epilogue(code, setup, 2, 1, setup.tiling.base_m),
          factors_(ub_.take(setup.tiling.base_m * row_bytes(float_bytes))),
          token_blocks_(ub_.take(setup.tiling.base_m * block_bytes)),
          wide_scales_(ub_.take(problem_.per_channel ? row_bytes(float_bytes) : 0)) {}

    void prepare(const Block& block) override {
        if (block.pass.place_in_row == 0) {
            if (block.serial > 0) tokens_.release();
            row_tokens_ = fetch_tokens(block.m);
            tokens_.publish();
        }
        const Elements width = round_up(block.n.size, fractal_rows);
        vector_.broadcast_column(factors_, row_tokens_, token_blocks_, block.m.size, width);
        if (problem_.per_channel) {
            multiply_by_channel_scales(block, width);
        } else {
            vector_.mul_by_scale(factors_, block.m.size * width);
        }
        if (problem_.float_bias()) block_bias_ = fetch_bias(block);
    }

    void finish(const Block& block, Span rows, const Slot& slot) override {
        if (problem_.float_bias()) {
            bias_.publish();
            block_bias_ = widen_bias(block, block_bias_);
        }
        const Elements height = setup_.tiling.ub_calc_m;
        for (Count slice = 0; slice < rows.pieces(height); ++slice)
            finish_slice(block, rows.piece(slice, height), slot);
        if (problem_.float_bias()) bias_.release();
    }

private:
    void multiply_by_channel_scales(const Block& block, Elements width) {
        Bytes scales = fetch_scales(block);
        scales_.publish();
        if (problem_.x2_scale_dtype != DType::float32) {
            vector_.cast(wide_scales_, DType::float32, std::exchange(scales, wide_scales_), problem_.x2_scale_dtype,
                         block.n.size);
            vector_.barrier();
        }
        for (Count row = 0; row < block.m.size; ++row) {
            const Bytes factors = factors_ + row * width * float_bytes;
            vector_.mul(factors, factors, scales, block.n.size);
        }
        scales_.release();
    }

    void finish_slice(const Block& block, Span rows, const Slot& slot) {
        const Elements width = round_up(block.n.size, fractal_rows);
        const Bytes values = factors_ + (rows.first - block.m.first) * width * float_bytes;
        const Bytes sums = fetch_sums(block, rows, slot, width);
        sums_.publish();
        vector_.cast(floats_, DType::float32, sums, DType::int32, rows.size * width);
        sums_.release();
        vector_.barrier();
        vector_.mul(values, values, floats_, rows.size * width);
        vector_.barrier();
        if (problem_.float_bias()) {
            for (Count row = 0; row < rows.size; ++row) {
                const Bytes totals = values + row * width * float_bytes;
                vector_.add(totals, totals, block_bias_, block.n.size);
            }
            vector_.barrier();
        }
        const Bytes results = results_.acquire();
        vector_.cast(results, problem_.out_dtype, values, DType::float32, rows.size * width);
        store(block, rows, results);
    }

    Bytes factors_;
    Bytes token_blocks_;
    Bytes wide_scales_;
    Bytes row_tokens_ = 0;
    Bytes block_bias_ = 0;
};

}  // namespace

std::unique_ptr<Epilogue> make_scales_first_epilogue(Assembler& code, const KernelSetup& setup) {
    return std::make_unique<ScalesFirstEpilogue>(code, setup);
}

}  // namespace cubesim
