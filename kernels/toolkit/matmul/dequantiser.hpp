// The vendor library's AscendDequant, up to its last move: float32(sum) x channel scale.
#pragma once

#include <algorithm>

#include "kernels/toolkit/matmul/tensors.hpp"
#include "kernels/toolkit/vector_code.hpp"

namespace cubesim {

class Dequantiser {
public:
    /// Takes a row of `widest` floats from `ub`.
    Dequantiser(Assembler& code, const MatmulTensors& tensors, Allocator& ub, Elements widest)
        : vector_(code), tensors_(tensors), scale_row_(ub.take(widest * float_bytes)) {}

    /// Rows are `width` apart in `products` and in `sums`. A per-tensor scale is in Register::scale, not at `scales`.
    void multiply(Bytes products, Bytes sums, Bytes scales, Count rows, Elements width) {
        stage_scales(scales, width);
        vector_.cast(products, DType::float32, sums, DType::int32, rows * width);
        vector_.barrier();
        for (Elements column = 0; column < width; column += vector_lanes) {
            const Elements lanes = std::min(vector_lanes, width - column);
            if (column > 0 && lanes < vector_lanes) vector_.barrier();
            const VectorOperand values{products + column * float_bytes, width * float_bytes};
            vector_.mul(values, values, {scale_row_ + column * float_bytes, 0}, lanes, rows);
        }
        vector_.barrier();
    }

private:
    void stage_scales(Bytes scales, Elements width) {
        if (!tensors_.per_channel) {
            vector_.fill(scale_row_, Register::scale, width);
            vector_.barrier();
            vector_.add_zero(scale_row_, scale_row_, width);
        } else if (tensors_.scale_dtype == DType::float32) {
            vector_.add_zero(scale_row_, scales, width);
        } else {
            vector_.cast(scale_row_, DType::float32, scales, tensors_.scale_dtype, width);
        }
        vector_.barrier();
    }

    VectorCode vector_;
    const MatmulTensors& tensors_;
    Bytes scale_row_;
};

}  // namespace cubesim
