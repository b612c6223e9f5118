// The vendor's generic planners, as its 2025 release (cann-ops) has them.
#pragma once

#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {

/// A2/A3: grows a plan from each of a fixed list of seed tiles, and keeps the one with the least estimated time.
TilerPlan plan_for_a2(const TilerCase& problem);

/// 310P: chooses cores, then the L0 block, then the L1 tiles, each to load the least.
TilerPlan plan_for_310p(const TilerCase& problem);

}  // namespace cubesim
