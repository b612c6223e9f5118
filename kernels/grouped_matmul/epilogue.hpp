// The grouped kernel's epilogue: (sum x channel scale) x token scale, with the channel scales fetched once a block.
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

    void prepare(const Block& block) override;
    void finish(const Block& block, Span rows, const TensorView& slot) override;

private:
    void finish_slice(const Block& block, Span rows, const TensorView& slot) override;
    TensorView spread_token_scales(Span rows);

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
