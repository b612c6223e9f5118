// The grouped kernel's epilogue: (sum x channel scale) x token scale, with the channel scales fetched once a block.
#pragma once

#include "kernels/toolkit/matmul/dequantiser.hpp"
#include "kernels/toolkit/matmul/epilogue.hpp"

namespace cubesim {

class GroupedEpilogue final : public Epilogue {
public:
    /// `vector_cores` take the slices of a block in turn, starting with the last of them.
    GroupedEpilogue(Assembler& code, const MatmulTensors& tensors, const EpilogueOptions& options, Count vector_core,
                    Count vector_cores);

    void prepare(const Block& block) override;
    void finish(const Block& block, Span rows, const Slot& slot) override;

private:
    void finish_slice(const Block& block, Span rows, const Slot& slot) override;
    void spread_token_scales(Span rows);
    void multiply_by_token_scales(Count rows, Elements width);

    Count vector_core_;
    Count vector_cores_;
    Dequantiser dequantiser_;
    Bytes dequantised_;
    Bytes token_blocks_;  ///< a block for each row, filled with its scale
    Bytes block_scales_ = 0;
};

}  // namespace cubesim
