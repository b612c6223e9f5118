// The search itself: blocks in the order of their lower bounds, then descents from the best of them.
#pragma once

#include <map>
#include <vector>

#include "base/host/workers.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "sim/options.hpp"
#include "studies/run/confidence.hpp"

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

// One simulated alternative, judged against the vendor's plan for the same call.

struct Trial {
    Tiling tiling;
    double duration_us = 0;
    Interval interval;
    std::string bound;
    double gain_pct = 0;        ///< of the vendor's time
    double gain_error_pct = 0;  ///< by how much that may be off, nine times in ten
    std::vector<std::string> caveats;

    bool gain_is_beyond_error() const { return gain_pct > gain_error_pct; }
};

class Baseline {
public:
    /// Simulates the plan, which must outlive this.
    Baseline(const MatmulPlan& vendors, const TimingOptions& options);

    const MatmulPlan& plan() const { return plan_; }
    Trial own_trial() const { return judge(plan_, timing_); }

    /// Simulates each.
    std::vector<Trial> trials(const std::vector<MatmulPlan>& plans, const Workers& workers) const;

private:
    Trial judge(const MatmulPlan& plan, const Timing& timing) const;

    const MatmulPlan& plan_;
    TimingOptions options_;
    Timing timing_;
};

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
struct Padding : Trial {
    Elements m = 0;
};

/// The fastest m that is at most 10% larger, if that beats the baseline by at least 1%.
std::optional<Padding> best_padding(const Platform& platform, const Baseline& baseline, const SearchOptions& options);

}  // namespace cubesim
