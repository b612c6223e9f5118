// A quantized matmul's tensors in global memory. Each view is the first of its matrices.
#pragma once

#include <optional>

#include "kernels/toolkit/api/tensor_view.hpp"
#include "kernels/toolkit/matmul/block.hpp"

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
    bool float_bias() const { return bias && is_float(bias->dtype); }
    /// Sums that go straight to the output leave L0C through a scale word for each column.
    bool has_scale_table() const { return per_channel && out.dtype != DType::int32; }

    TensorView scale_of(const Block& block) const { return columns_of(scale.matrix(block.pass.matrices.scale), block); }
    TensorView bias_of(const Block& block) const { return columns_of(bias->matrix(block.pass.matrices.bias), block); }
    TensorView out_of(const Block& block, Span rows) const {
        return out.matrix(block.pass.matrices.out).slice(rows, block.n);
    }

private:
    static TensorView columns_of(const TensorView& vector, const Block& block) {
        return vector.element(block.n.first).reshape(block.n.size);
    }
};

}  // namespace cubesim
