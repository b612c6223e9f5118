// A plan: what the generic planners compute and a knowledge bank stores. Sizes are in fractals.
#pragma once

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// Fields carry the names that they have in a bank.
struct TilerPlan {
    // Cores along each axis.
    Count batch_dim = 1;
    Count m_dim = 1;
    Count n_dim = 1;
    Count k_dim = 1;
    // The block in L0.
    Fractals m_l0 = 1;
    Fractals n_l0 = 1;
    Fractals k_l0 = 1;
    // A tile in L1: its depth, and how many L0 blocks lie side by side in it.
    Fractals k_al1 = 1;
    Fractals k_bl1 = 1;
    Count m_al1 = 1;
    Count n_bl1 = 1;
    // Buffers.
    Count db_al1 = 1;
    Count db_bl1 = 1;
    Count db_l0c = 1;

    bool operator==(const TilerPlan&) const = default;
};

/// One core's part of the problem.
struct CoreShare {
    Count batches = 1;
    Fractals m = 1;
    Fractals n = 1;
};

/// Rounds each core's share up to whole L1 tiles, and drops the cores that this leaves without work.
CoreShare normalise(const TilerCase& problem, TilerPlan& plan);

/// Removes the buffers that a plan has no use for.
void settle(const TilerCase& problem, const CoreShare& share, TilerPlan& plan);

/// The kernel and tiling that the operator derives from a plan.
Tiling tiling_from_plan(const TilerCase& problem, TilerPlan plan);

/// The plan that comes nearest to giving this tiling, which must be of a kernel that takes a grid of shares.
TilerPlan plan_for_tiling(const TilerCase& problem, const Tiling& tiling);

/// The 310P stages x1 in UB and pads it in L1. False if the tiles do not leave room for that.
bool fits_310p_l1(const TilerCase& problem, const Tiling& tiling);

// The vendor's generic planners, as its 2025 release (cann-ops) has them.

/// A2/A3: grows a plan from each of a fixed list of seed tiles, and keeps the one with the least estimated time.
TilerPlan plan_for_a2(const TilerCase& problem);

/// 310P: chooses cores, then the L0 block, then the L1 tiles, each to load the least.
TilerPlan plan_for_310p(const TilerCase& problem);

}  // namespace cubesim
