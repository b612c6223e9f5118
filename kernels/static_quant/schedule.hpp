#pragma once

#include "kernels/static_quant/tiling.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::static_quant {

struct Setup {
    Family family = Family::atlas_a2;
    Problem problem;
    Tiling tiling;
    TensorView x;  ///< with the tiling's rows and columns, like y
    TensorView scale;
    TensorView offset;
    TensorView y;
};

/// AscendQuantV2's kernel. With a DIV in place of its MUL, it also stands in for Quantize's, which is not known.
std::unique_ptr<quantizer::CoreKernel> strip_kernel(std::shared_ptr<const Setup> setup, Count group);

}  // namespace cubesim::static_quant
