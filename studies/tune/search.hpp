// The search itself: blocks in the order of their lower bounds, then descents from the best of them.
#pragma once

#include <map>

#include "kernels/quant_matmul/tilers/plan.hpp"
#include "studies/tune/bounds.hpp"
#include "studies/tune/trial.hpp"

namespace cubesim {

struct SearchOptions {
    TimingOptions timing;
    double effort = 1;       ///< scales how much is simulated
    bool bank_only = false;  ///< only tilings that an entry in a knowledge bank can give
    Workers workers;
};

/// Throws InputError.
void require_valid_effort(double effort);

/// Tilings that share these count as one candidate.
using KernelAndBlock = std::tuple<Kernel, Elements, Elements>;

inline KernelAndBlock block_of(const Tiling& tiling) { return {tiling.kernel, tiling.base_m, tiling.base_n}; }

struct SearchResult {
    std::vector<Trial> trials;                                 ///< fastest first; the vendor's tiling is among them
    std::map<std::pair<Elements, Elements>, double> least_us;  ///< of the tilings that were looked at, by block
    Count pruned = 0;                                          ///< by their lower bound
    Count unvisited = 0;                                       ///< when the effort was spent
};

/// The result depends on neither the number of workers nor the host's speed.
SearchResult search_tilings(const Baseline& baseline, const SearchOptions& options);

/// The plan with which a bank makes the vendor's tiler give this very tiling, if there is one.
std::optional<TilerPlan> bank_plan_for(const TilerCase& problem, const Tiling& tiling);

}  // namespace cubesim
