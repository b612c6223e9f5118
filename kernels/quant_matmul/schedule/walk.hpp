// Which core computes which blocks of the output, and in what order.
#pragma once

#include "kernels/quant_matmul/schedule/kernel_setup.hpp"

namespace cubesim {

Generator<Block> blocks_of(const KernelSetup& setup, Count core);

}  // namespace cubesim
