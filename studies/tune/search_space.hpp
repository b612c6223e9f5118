// Which tilings a search looks at. All are made as --tile would make them, so each can be replayed.
#pragma once

#include <vector>

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// Every kernel with every legal block of a useful size; the other fields follow by the vendor's rules.
std::vector<Tiling> block_tilings(const TilerCase& problem, const Tiling& vendors);

/// The legal tilings that differ from this one in one decision: depth of a block, L1 steps, L0C buffers, cores, shares,
/// order, L2 regions, slices or kernel.
std::vector<Tiling> neighbours_of(const TilerCase& problem, const Tiling& tiling);

}  // namespace cubesim
