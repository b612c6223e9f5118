// Layers that the vendor's host code singles out by size. Today's lists sit in a closed library; these are the members
// that an older release (cann-ops, 2025) and the vendor's unit tests reveal.
#pragma once

#include "kernels/quant_matmul/tilers/tiler_case.hpp"

namespace cubesim {

/// Bars the basic tiler.
bool on_limit_list(const TilerCase& problem);

/// Selects an opt kernel even without a per-token scale.
bool on_kn_list(const TilerCase& problem);

/// Bars the basic tiler and selects the per-token opt kernel.
bool on_token_list(const TilerCase& problem);

/// The 310P planner gives these a 256 x 256 x 128 block, whatever its search found.
bool on_fixed_block_list(const TilerCase& problem);

}  // namespace cubesim
