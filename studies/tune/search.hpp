// The quantized matmul's own search: blocks in the order of their lower bounds, then descents from the best of them.
#pragma once

#include <map>
#include <vector>

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "studies/tune/trial.hpp"

namespace cubesim {

// Which tilings a search looks at. All are made as --tile would make them, so each can be replayed.

/// Every kernel with every legal block of a useful size; the other fields follow by the vendor's rules.
std::vector<Tiling> block_tilings(const TilerCase& problem, const Tiling& vendors);

/// The legal tilings that differ from this one in one decision: depth of a block, L1 steps, L0C buffers, cores, shares,
/// order, L2 regions, slices or kernel.
std::vector<Tiling> neighbours_of(const TilerCase& problem, const Tiling& tiling);

// What can be said about a tiling's time without simulating it.

struct TimeBound {
    double min_us = 0;     ///< no simulation of the tiling is faster
    double serial_us = 0;  ///< had no two resources overlapped; it only breaks ties
    double effort = 0;     ///< about how many instructions a simulation takes
};

TimeBound time_bound(const TilerCase& problem, const Tiling& tiling, const TimingOptions& options);

// The search.

inline const MatmulPlan& matmul_of(const Plan& plan) { return dynamic_cast<const MatmulPlan&>(plan); }
inline const Tiling& tiling_of(const Trial& trial) { return matmul_of(*trial.plan).choice.tiling; }

/// Tilings that share these count as one candidate.
using KernelAndBlock = std::tuple<Kernel, Elements, Elements>;

inline KernelAndBlock block_of(const Tiling& tiling) { return {tiling.kernel, tiling.base_m, tiling.base_n}; }

struct SearchResult {
    std::vector<Trial> trials;                               ///< fastest first; the vendor's tiling is among them
    std::map<std::pair<Elements, Elements>, double> min_us;  ///< of the tilings that were looked at, by block
    Count pruned = 0;                                        ///< by their lower bound
    Count unvisited = 0;                                     ///< when the effort was spent
};

/// The result depends on neither the number of workers nor the host's speed.
SearchResult search_tilings(const Baseline& baseline, const SearchOptions& options);

/// The plan with which a bank makes the vendor's tiler give this very tiling, if there is one.
std::optional<TilerPlan> bank_plan_for(const TilerCase& problem, const Tiling& tiling);

// The vendor's tiler is sometimes faster for more rows. Padding x1 is a gain that needs no change to CANN.

/// The vendor's plan for `m` rows.
struct PaddedCall : Trial {
    Elements m = 0;
};

/// The fastest m that is at most 10% larger, if that beats the baseline by at least 1%.
std::optional<PaddedCall> best_padding(const Platform& platform, const Baseline& baseline,
                                       const SearchOptions& options);

}  // namespace cubesim
