#pragma once

#include "kernels/quant_matmul/tilers/basic/block_grid.hpp"

namespace cubesim {

/// Cuts the grid into regions whose operands fit L2. Where there is a cut to choose, it also replaces cal_order.
void set_l2_regions(const TilerCase& problem, const BlockGrid& grid, Tiling& tiling);

}  // namespace cubesim
