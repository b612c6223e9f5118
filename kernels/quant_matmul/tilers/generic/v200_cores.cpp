// How the 310P planner shares the problem between cores: so that each loads the least.
// Follows cache_tiling.cc and gemm/ in src/common/op_host/op_tiling/ of the vendor's cann-ops.
#include <limits>
#include <tuple>

#include "kernels/quant_matmul/tilers/generic/v200_steps.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {
namespace {

constexpr Fractals longest_block_side = 128;

struct CoreGrid {
    Count batch = 1;
    Count n = 1;
    Count m = 1;
};

/// In strips one fractal wide and all of k deep.
struct LoadEstimate {
    Count strips = std::numeric_limits<Count>::max();
    Fractals n_block_hint = 0;
};

Count padded_batches(const TilerCase& problem) {
    const Count batches = problem.batches();
    return count_divisors(batches, problem.cores) <= 2 ? padded_to_power_of_two(batches) : batches;
}

LoadEstimate estimate_loads(const TilerCase& problem, const CoreGrid& grid) {
    const Fractals rows = ceil_div(problem.m_fractals(), grid.m);
    const Fractals columns = ceil_div(problem.n_fractals(), grid.n);
    const Count batches = ceil_div(problem.batches(), grid.batch);
    const Count a_strips = batches * rows;
    const Count b_strips = problem.x2_batched() ? batches * columns : columns;
    const Bytes strip = fractal_bytes * problem.k_fractals();
    if (a_strips + b_strips <= problem.soc.l1_bytes / strip) return {a_strips + b_strips};

    LoadEstimate minimum;
    const auto consider = [&](Count strips, Fractals hint = 0) {
        if (strips < minimum.strips) minimum = {strips, hint};
    };
    const auto a_loads = [&](Fractals width) { return a_strips * ceil_div(columns, width); };
    const auto b_loads = [&](Fractals height) { return columns * ceil_div(a_strips, height); };
    const Count strips_in_l1 = (problem.soc.l1_bytes - fractal_bytes) / strip;
    if (const Fractals width = largest_divisor(columns, std::min(strips_in_l1, longest_block_side))) {
        consider(a_loads(width) + b_strips, width);
    }
    if (const Fractals height =
            largest_divisor(rows, std::min({strips_in_l1 / a_strips, a_strips, longest_block_side}))) {
        consider(a_strips + b_loads(height));
    }
    const auto sides_near_square = [](Fractals total, Count cores) {
        return divisors_near((total % cores == 0 ? total : padded_to_power_of_two(total)) / cores, 16,
                             longest_block_side);
    };
    for (const Fractals width : sides_near_square(problem.n_fractals(), grid.n)) {
        for (const Fractals height : two_largest_divisors(rows, sum_fractals_in_l0c / width))
            consider(a_loads(width) + b_loads(height));
    }
    for (const Fractals height : sides_near_square(problem.m_fractals(), grid.m)) {
        for (const Fractals width : two_largest_divisors(columns, sum_fractals_in_l0c / height))
            consider(a_loads(width) + b_loads(height));
    }
    return minimum;
}

std::vector<CoreGrid> candidate_core_grids(const TilerCase& problem) {
    const auto divides = [](Count cores, Count total, Count padded) {
        return total % cores == 0 || padded % cores == 0;
    };
    const Fractals rows = problem.m_fractals();
    const Fractals columns = problem.n_fractals();
    std::vector<CoreGrid> grids;
    for (Count batch = 1; batch <= problem.cores; ++batch) {
        if (!divides(batch, problem.batches(), padded_batches(problem))) continue;
        for (Count n = 1; batch * n <= problem.cores; ++n) {
            const Elements last_share = problem.n % (fractal_rows * ceil_div(columns, n));
            const bool leaves_a_sliver = problem.n % fractal_rows != 0 && last_share < fractal_rows;
            if (!divides(n, columns, padded_to_power_of_two(columns)) || leaves_a_sliver) continue;
            for (Count m = 1; batch * n * m <= problem.cores; ++m) {
                if (divides(m, rows, padded_to_power_of_two(rows))) grids.push_back({batch, n, m});
            }
        }
    }
    return grids;
}

/// A core's share of one axis, raised to a count that offers a choice of block sizes.
Fractals divisible_share(Fractals total, Count cores) {
    if (cores == 1) return total;
    const auto divisible = [](Fractals share) {
        return share <= 32 || (count_divisors(share, 64) > 2 && (share <= 128 || count_divisors(share, 128) > 4));
    };
    Fractals share = ceil_div(total, cores);
    while (share < ceil_div(padded_to_power_of_two(total), cores) && !divisible(share)) ++share;
    return share;
}

}  // namespace

V200Cores choose_v200_cores(const TilerCase& problem) {
    const Fractals rows = problem.m_fractals();
    const Fractals columns = problem.n_fractals();
    const Fractals depth = problem.k_fractals();
    if (problem.batches() <= problem.cores && std::max(rows, columns) * depth <= 128 && rows * columns * depth <= 512) {
        const Count batches = problem.m * problem.n < 16 ? problem.batches() : 1;
        return {{batches, std::min<Fractals>(rows, 32), std::min<Fractals>(columns, 32)}};
    }
    CoreGrid best;
    LoadEstimate minimum;
    for (const CoreGrid& grid : candidate_core_grids(problem)) {
        const LoadEstimate loads = estimate_loads(problem, grid);
        if (std::tuple(-loads.strips, grid.n * grid.batch, grid.batch) >
            std::tuple(-minimum.strips, best.n * best.batch, best.batch)) {
            best = grid;
            minimum = loads;
        }
    }
    return {{ceil_div(padded_batches(problem), best.batch), divisible_share(rows, best.m),
             divisible_share(columns, best.n)},
            minimum.n_block_hint};
}

TilerPlan plan_for_310p(const TilerCase& problem) {
    const V200Cores cores = choose_v200_cores(problem);
    TilerPlan plan{.batch_dim = ceil_div(problem.batches(), cores.share.batches),
                   .m_dim = ceil_div(problem.m_fractals(), cores.share.m),
                   .n_dim = ceil_div(problem.n_fractals(), cores.share.n)};
    choose_v200_block(problem, cores, plan);
    choose_v200_tiles(problem, cores.share, plan);
    settle(problem, cores.share, plan);
    return plan;
}

}  // namespace cubesim
