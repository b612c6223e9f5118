// The vendor's order of decisions between its tilers.
#pragma once

#include "kernels/quant_matmul/tilers/bank.hpp"
#include "kernels/quant_matmul/tilers/basic/basic.hpp"

namespace cubesim {

/// The tiler of the 310P's ping-pong ("pp") kernels, which take x1 in NZ.
Tiling pp_tiling(const TilerCase& problem);

/// The tiler's answer had its search chosen `block`.
Tiling pp_tiling(const TilerCase& problem, BlockSize block);

/// Whether the decisions get as far as a knowledge bank, which cannot override the basic and pp tilers.
bool consults_bank(const TilerCase& problem);

/// What the operator makes of a bank's entry.
Tiling tiling_from_bank(const TilerCase& problem, TilerPlan plan);

/// Exactly what the vendor's published code answers, legal or not.
TilingChoice vendor_tiling(const TilerCase& problem, const Bank& bank);

}  // namespace cubesim
