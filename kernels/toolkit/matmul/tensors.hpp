// Where a quantized matmul's tensors lie in global memory, and what they hold.
#pragma once

#include <optional>

#include "kernels/toolkit/matmul/block.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

struct OperandTensor {
    Address start;
    MatrixShape shape;
    Format format = Format::nd;
    bool rows_run_along_k = false;  ///< it is stored with k rows: x1 if it is transposed, and x2 if it is not
    Bytes longest_pitch = longest_nd2nz_pitch;  ///< at which the kernel still loads many ND rows at once
};

struct MatmulTensors {
    OperandTensor x1;
    OperandTensor x2;
    Elements m = 0;  ///< of one matrix of the output, which is ND
    Elements n = 0;
    Address out;
    DType out_dtype = DType::float16;
    Address scale;
    DType scale_dtype = DType::float32;
    bool per_channel = true;  ///< there are n scales for each matrix, and not one for all
    Address token_scale;      ///< float32, one for each row
    bool per_token = false;
    Address bias;
    std::optional<DType> bias_dtype;

    bool int32_bias() const { return bias_dtype == DType::int32; }
    bool float_bias() const { return bias_dtype && is_float(*bias_dtype); }

    Address scale_of(const Block& block) const {
        return scale + (block.pass.matrices.scale * n + block.n.first) * size_of(scale_dtype);
    }
    Address bias_of(const Block& block) const {
        return bias + (block.pass.matrices.bias * n + block.n.first) * size_of(*bias_dtype);
    }
    Address token_scale_of(Elements row) const { return token_scale + row * float_bytes; }
    Bytes out_pitch() const { return n * size_of(out_dtype); }
    Address out_of(const Pass& pass, Elements row, Elements column) const {
        return out + ((pass.matrices.out * m + row) * out_pitch() + column * size_of(out_dtype));
    }

    /// How sums that go straight to the output leave L0C.
    Conversion conversion() const { return {out_dtype, per_channel && out_dtype != DType::int32}; }
    ScalarLoad per_tensor_scale() const { return {Register::scale, scale, scale_dtype}; }
};

}  // namespace cubesim
