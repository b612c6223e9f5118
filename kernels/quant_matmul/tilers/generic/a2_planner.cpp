// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <algorithm>
#include <limits>
#include <span>

#include "kernels/quant_matmul/tilers/divisors.hpp"
#include "kernels/quant_matmul/tilers/generic/a2_seed.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {
namespace {

struct Seed {
    Tile tile;
    bool scored_with_two_accumulators = false;
};

// Equal scores are common and the earlier seed keeps them, so the order matters.
constexpr Seed decode_seeds[] = {
    {{16, 256, 128}}, {{16, 256, 256}}, {{16, 256, 512}}, {{16, 256, 1024}}, {{16, 64, 64}}};
constexpr Seed other_seeds[] = {
    {{64, 64, 512}},   {{64, 64, 1024}}, {{64, 64, 2048}, true}, {{64, 128, 512}},  {{64, 128, 1024}},
    {{64, 256, 512}},  {{128, 64, 512}}, {{128, 64, 1024}},      {{128, 128, 512}}, {{128, 128, 1024}, true},
    {{256, 64, 512}},  {{96, 320, 512}}, {{128, 192, 512}},      {{128, 256, 512}}, {{192, 128, 512}},
    {{256, 128, 512}}, {{320, 96, 512}}, {{320, 64, 512}},       {{64, 320, 512}},  {{512, 64, 256}},
    {{64, 512, 256}},
};

struct ScoredPlan {
    TilerPlan plan;
    CoreShare share;
    Count batches_per_block = 1;
    double cycles = std::numeric_limits<double>::infinity();
};

Tile clipped_seed(const TilerCase& problem, const Tile& tile) {
    return {round_up(std::min(tile.m, problem.m), problem.m_alignment()),
            round_up(std::min(tile.n, problem.n), problem.n_alignment()),
            round_up(std::min(tile.k, problem.k), int8_depth)};
}

bool overflows_32_bits(const TilerCase& problem) {
    return round_up(std::max(problem.m, problem.n), fractal_rows) > std::numeric_limits<std::int32_t>::max();
}

ScoredPlan grow_seed(const TilerCase& problem, const Seed& seed, bool batched) {
    const CoreSplit split = split_between_cores(problem, clipped_seed(problem, seed.tile));
    const LoadDepths depths = choose_load_depths(problem, split);
    const Elements shallower = std::min(depths.a, depths.b);
    if (shallower == 0) return {};

    const Tile& tile = split.tile;
    const Fractals deepest_block = l0_half_bytes / std::max(tile.m, tile.n) / int8_depth;
    ScoredPlan scored{.plan = {
                          .batch_dim = split.batch_cores,
                          .m_dim = split.m_cores,
                          .n_dim = split.n_cores,
                          .m_l0 = tile.m / fractal_rows,
                          .n_l0 = tile.n / fractal_rows,
                          .k_l0 = largest_divisor(ceil_div(shallower, int8_depth), deepest_block),
                          .k_al1 = ceil_div(depths.a, int8_depth),
                          .k_bl1 = ceil_div(depths.b, int8_depth),
                      }};
    scored.share = normalise(problem, scored.plan);

    const Count blocks_in_half_l0c = problem.soc.l0c_bytes / (2 * sum_bytes) / tile.m / tile.n;
    bool two_accumulators = batched ? blocks_in_half_l0c >= 1 && tile.n <= 128 : seed.scored_with_two_accumulators;
    const bool one_block_per_batch = split.m_cores * tile.m >= problem.m && split.n_cores * tile.n >= problem.n &&
                                     scored.plan.k_l0 >= problem.k_fractals();
    if (scored.share.batches > 1 && one_block_per_batch) {
        two_accumulators = false;
        const Count fit = std::min(deepest_block / scored.plan.k_l0, blocks_in_half_l0c);
        scored.batches_per_block = std::max<Count>(1, largest_divisor(scored.share.batches, fit));
    }
    scored.cycles = estimate_time(problem, scored.plan, scored.share, two_accumulators);
    return scored;
}

TilerPlan with_buffers(const TilerCase& problem, const ScoredPlan& scored) {
    TilerPlan plan = scored.plan;
    const bool fits_twice =
        2 * scored.batches_per_block * plan.m_l0 * plan.n_l0 * fractal_rows * fractal_rows <= l0c_sums;
    plan.db_l0c = fits_twice && (!problem.int32_bias() || plan.n_l0 <= 8) ? 2 : 1;

    const Bytes per_column = problem.per_channel && !problem.mixed() ? scale_word_bytes + sum_bytes
                             : problem.int32_bias()                  ? sum_bytes
                                                                     : 0;
    const Bytes a_tile = fractal_bytes * plan.m_l0 * plan.k_al1;
    const Bytes b_tile = fractal_bytes * plan.n_l0 * plan.k_bl1 + per_column * plan.n_l0 * fractal_rows;
    const bool a_whole = plan.k_al1 >= problem.k_fractals() && scored.share.m <= plan.m_l0;
    const bool b_whole = plan.k_bl1 >= problem.k_fractals() && scored.share.n <= plan.n_l0;
    for (Count a_buffers = a_whole ? 1 : 2; a_buffers >= 1; --a_buffers) {
        for (Count b_buffers = b_whole ? 1 : 2; b_buffers >= 1; --b_buffers) {
            if (a_buffers * a_tile + b_buffers * b_tile > problem.soc.l1_bytes) continue;
            plan.db_al1 = a_buffers;
            plan.db_bl1 = b_buffers;
            return plan;
        }
    }
    return plan;
}

}  // namespace

TilerPlan plan_for_a2(const TilerCase& problem) {
    TilerCase planned = problem;
    if (overflows_32_bits(problem)) planned.x1_batch = planned.x2_batch = {};
    ScoredPlan best;
    for (const Seed& seed : problem.m <= fractal_rows ? std::span<const Seed>(decode_seeds) : other_seeds) {
        if (problem.int32_bias() && problem.n > bias_table_columns && seed.tile.n > bias_table_columns) continue;
        const ScoredPlan scored = grow_seed(planned, seed, problem.batches() > 1);
        if (scored.cycles < best.cycles) best = scored;
    }
    return with_buffers(problem, best);
}

}  // namespace cubesim
