// A quantized matmul's tensors in global memory. Each view is the first of its matrices.
#pragma once

#include <optional>

#include "kernels/toolkit/api/tensor_view.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/hand_off.hpp"

namespace cubesim {

struct MatmulTensors {
    TensorView x1;  ///< (m, k), however it is stored
    TensorView x2;  ///< (k, n)
    TensorView out;
    TensorView scale;
    bool per_channel = true;  ///< there are n scales for each matrix, and not one for all
    std::optional<TensorView> token_scale;
    std::optional<TensorView> bias;
    Bytes max_pitch = longest_nd2nz_pitch;  ///< at which the kernel still loads many ND rows at once

    bool per_token() const { return token_scale.has_value(); }
    bool int32_bias() const { return bias && bias->dtype == DType::int32; }
    /// The sums start from it.
    bool has_cube_bias() const { return bias && bias->dtype == sums_dtype(x1.dtype); }
    bool float_bias() const { return bias && is_float(bias->dtype); }
    /// Sums that go straight to the output leave L0C through a scale word for each column.
    bool has_scale_table() const { return per_channel && has_scale_words(); }
    bool has_scale_words() const { return out.dtype != DType::int32 && !is_float(x1.dtype); }

    TensorView scale_of(const OutputBlock& block) const {
        return columns_of(scale.matrix(block.pass.matrices.scale), block);
    }
    TensorView bias_of(const OutputBlock& block) const {
        return columns_of(bias->matrix(block.pass.matrices.bias), block);
    }
    TensorView out_of(const OutputBlock& block, Span rows) const {
        return out.matrix(block.pass.matrices.out).slice(rows, block.n);
    }

    /// For work that uses nothing that an earlier block has left in a buffer.
    Pattern pattern_of(const OutputBlock& block, Count first_group = 0, const HandOff* hand_off = nullptr) const {
        const Pass& pass = block.pass;
        const std::optional<Count> phase = hand_off != nullptr ? hand_off->phase(block) : 0;
        if (!phase) return {};
        Pattern pattern{
            {block.m.size, block.n.size, pass.k.first, pass.k.size, pass.n.size % data_block_bytes, pass.x2_bypasses_l2,
             block.serial > 0, block.starts_pass(), block.ends_pass, first_group, *phase},
            {x1.matrix(pass.matrices.x1).rows(block.m).start(), x2.matrix(pass.matrices.x2).columns(block.n).start(),
             out_of(block, block.m).start()}};
        if (per_channel && scale.columns() > 0) pattern.origins.push_back(scale_of(block).start());
        if (token_scale) pattern.origins.push_back(token_scale->columns(block.m).start());
        if (bias) pattern.origins.push_back(bias_of(block).start());
        if (hand_off != nullptr) pattern.origins.push_back(hand_off->slot(block).start());
        return pattern;
    }

private:
    static TensorView columns_of(const TensorView& vector, const OutputBlock& block) {
        return vector.element(block.n.first).reshape(block.n.size);
    }
};

}  // namespace cubesim
