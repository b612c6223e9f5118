// The tiler of the 310P's ping-pong ("pp") kernels, which take x1 in NZ.
#pragma once

#include "kernels/quant_matmul/tilers/basic/basic.hpp"

namespace cubesim {

Tiling pp_tiling(const TilerCase& problem);

/// The tiler's answer had its search chosen `block`.
Tiling pp_tiling(const TilerCase& problem, BlockSize block);

}  // namespace cubesim
