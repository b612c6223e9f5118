#pragma once

#include <memory>

#include "kernels/dequant_swiglu/tiling.hpp"
#include "kernels/toolkit/quantizer/core_kernel.hpp"

namespace cubesim::dequant_swiglu {

struct Setup {
    Family family = Family::atlas_a2;
    Problem problem;
    Tiling tiling;
    TensorView x;
    TensorView weight_scale;  ///< a row for each group, like `smooth`
    TensorView x_scale;
    TensorView smooth;
    TensorView group_list;
    TensorView y;
    TensorView scale;
};

/// Also `by_expert`, which differs only in the rows that a core takes.
std::unique_ptr<quantizer::CoreKernel> batched_kernel(std::shared_ptr<const Setup> setup, Count core);
std::unique_ptr<quantizer::CoreKernel> plain_kernel(std::shared_ptr<const Setup> setup, Count core);

}  // namespace cubesim::dequant_swiglu
