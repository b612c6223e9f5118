// The fields of a tiling that follow from the others.
#pragma once

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// UB that the vendor sets aside for a mixed kernel's epilogue: fixed + rows * per_row.
struct UbBudget {
    Bytes fixed = 0;
    Bytes per_row = 0;
};

UbBudget ub_budget(const TilerCase& problem, const Tiling& tiling);

/// The workspace that the vendor gives a mixed kernel's core for one pass, and how far the slots of a pass reach. Those
/// reach further only if the pass is ragged and has several blocks both ways, which the vendor's tiler never chooses.
Bytes vendors_pass_bytes(const Tiling& tiling);
Bytes filled_pass_bytes(const Tiling& tiling);

/// The key, the workspace and the UB tile; ub_calc_m only if it is still 0.
void set_derived_fields(const TilerCase& problem, Tiling& tiling);

/// On the 310P a row of under 32 bytes can only be added to the output, which must then be cleared first.
bool has_narrow_blocks(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim
