#pragma once

#include "kernels/quant_matmul/tilers/bank.hpp"

namespace cubesim {

/// The vendor's tiling of a launched problem. Where the vendor hands over to code that it has not published, this is
/// the nearest legal tiling, marked as ours. Throws InputError if a bank's entry is illegal.
TilingChoice choose_tiling(const TilerCase& problem, const Bank& bank);

}  // namespace cubesim
