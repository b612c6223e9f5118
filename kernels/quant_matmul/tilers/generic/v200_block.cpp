// The 310P planner's choice of the block in L0.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <optional>

#include "kernels/quant_matmul/tilers/generic/v200_steps.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"

namespace cubesim {
namespace {

constexpr Fractals fractals_in_l0_half = l0_half_bytes / fractal_bytes;
constexpr Count min_load_cycles = 6;
constexpr Count cycles_to_write_a_fractal = 8;
constexpr double exposed_share_of_feed = 0.7;

struct BlockCandidate {
    TilerPlan plan;
    Count feed_cycles = 0;
    Count strips_loaded = 0;

    Count mmad_cycles() const { return plan.m_l0 * plan.k_l0 * plan.n_l0; }
    bool keeps_cube_fed() const { return feed_cycles < mmad_cycles(); }
};

Count strips_loaded(const TilerCase& problem, const CoreShare& share, const TilerPlan& plan) {
    const Fractals l1 = problem.soc.l1_bytes / fractal_bytes;
    const Fractals depth = problem.k_fractals();
    const Count a_reloaded = share.m * ceil_div(share.n, plan.n_l0);
    const Count b_reloaded = share.n * ceil_div(share.m, plan.m_l0);
    const bool a_fits = share.m * depth + plan.n_l0 * plan.k_l0 <= l1;
    const bool b_fits = plan.m_l0 * plan.k_l0 + plan.n_l0 * depth <= l1;
    if (a_fits && b_fits && (share.m + plan.n_l0) * depth > l1)
        return std::min(share.n + a_reloaded, share.m + b_reloaded);
    return (a_fits ? share.m : a_reloaded) + (b_fits ? share.n : b_reloaded);
}

bool is_better_block(const BlockCandidate& block, const BlockCandidate& best) {
    if (block.keeps_cube_fed() != best.keeps_cube_fed()) return block.keeps_cube_fed();
    if (block.strips_loaded != best.strips_loaded) return block.strips_loaded < best.strips_loaded;
    if (block.mmad_cycles() == best.mmad_cycles()) return loads_per_mmad(block.plan) < loads_per_mmad(best.plan);
    const auto weight = [](const BlockCandidate& each) { return each.mmad_cycles() * each.plan.m_l0 * each.plan.n_l0; };
    return block.mmad_cycles() > best.mmad_cycles() && weight(block) >= weight(best);
}

BlockCandidate search_block(const TilerCase& problem, const V200Cores& cores, TilerPlan plan, Count accumulators) {
    const bool m_leads = cores.n_block_hint == 0;
    const Fractals square_side = accumulators == 2 ? 11 : 16;
    const Fractals pivot = m_leads ? square_side : std::min(cores.n_block_hint, fractals_in_l0_half);
    plan.db_l0c = accumulators;
    std::optional<BlockCandidate> best;
    for (const Fractals lead : divisors_near(m_leads ? cores.share.m : cores.share.n, pivot, fractals_in_l0_half)) {
        const Fractals room = std::min(sum_fractals_in_l0c / accumulators / lead, fractals_in_l0_half);
        for (const Fractals other : two_largest_divisors(m_leads ? cores.share.n : cores.share.m, room)) {
            for (const Fractals depth :
                 two_largest_divisors(problem.k_fractals(), fractals_in_l0_half / std::max(lead, other))) {
                plan.m_l0 = m_leads ? lead : other;
                plan.n_l0 = m_leads ? other : lead;
                plan.k_l0 = depth;
                const Count feed =
                    std::max(min_load_cycles, plan.m_l0 * depth) + std::max(min_load_cycles, 2 * depth * plan.n_l0);
                const BlockCandidate block{plan, feed, strips_loaded(problem, cores.share, plan)};
                if (!best || is_better_block(block, *best)) best = block;
            }
        }
    }
    if (on_fixed_block_list(problem)) {
        best->plan.m_l0 = best->plan.n_l0 = 16;
        best->plan.k_l0 = 4;
    }
    return *best;
}

Count block_search_cycles(const TilerCase& problem, const CoreShare& share, const BlockCandidate& block) {
    const TilerPlan& plan = block.plan;
    const Count step = std::max(block.mmad_cycles(), static_cast<Count>(exposed_share_of_feed * block.feed_cycles));
    const Count write_out = cycles_to_write_a_fractal * plan.m_l0 * plan.n_l0;
    const Count steps = ceil_div(problem.k_fractals(), plan.k_l0);
    const Count per_block =
        plan.db_l0c == 2 ? (steps - 1) * step + std::max(step, write_out) : steps * step + write_out;
    return ceil_div(share.m, plan.m_l0) * ceil_div(share.n, plan.n_l0) * per_block;
}

}  // namespace

void choose_v200_block(const TilerCase& problem, const V200Cores& cores, TilerPlan& plan) {
    const BlockCandidate two = search_block(problem, cores, plan, 2);
    const BlockCandidate one = search_block(problem, cores, plan, 1);
    const bool faster = block_search_cycles(problem, cores.share, one) < block_search_cycles(problem, cores.share, two);
    plan = faster || one.strips_loaded < two.strips_loaded ? one.plan : two.plan;
}

}  // namespace cubesim
