// How the operator turns a plan, computed or from a bank, into the kernel's tiling.
// Follows op_host/op_tiling/quant_batch_matmul_v3_tiling.cpp of the vendor's ops-nn.
#include <algorithm>
#include <tuple>

#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"

namespace cubesim {
namespace {

constexpr Bytes workspace_limit = 50 * mib;
constexpr Elements small_m = 256;

bool takes_small_m_block(const TilerCase& problem) {
    return (problem.cores == 16 || problem.cores == 24) && problem.plain_nz() && problem.x1_format == Format::nd &&
           !problem.bias_dtype && problem.per_token && problem.out_dtype == DType::bfloat16 && problem.batches() == 1 &&
           problem.m <= small_m && problem.k >= 4096 && problem.n >= 7168;
}

Count rounds_of(const TilerCase& problem, Elements columns) {
    return ceil_div(ceil_div(problem.n, columns), problem.cores);
}

Count cores_for(const TilerCase& problem, Elements columns) {
    return ceil_div(ceil_div(problem.n, columns), rounds_of(problem, columns));
}

/// Trades work per byte loaded against busy cores and rounds.
Elements best_small_m_width(const TilerCase& problem, Elements rows) {
    constexpr Count per_work = 7;
    constexpr Count per_core = 10;
    constexpr Count per_round = 100;
    Elements best = 128;
    Count best_merit = -24 * per_round;
    for (const Elements columns : {128, 192, 256}) {
        const Count merit = per_work * (rows * columns / (rows + columns)) + per_core * cores_for(problem, columns) -
                            per_round * rounds_of(problem, columns);
        if (rows * columns > l0c_sums || merit <= best_merit) continue;
        best = columns;
        best_merit = merit;
    }
    return best;
}

/// For a few rows against a large weight, the operator overwrites the plan with one block row.
void apply_small_m_block(const TilerCase& problem, TilerPlan& plan) {
    const Elements rows = round_up(problem.m, fractal_rows);
    const bool very_small = problem.m <= 96;
    Elements columns = 0;
    Elements depth = 128;
    if (very_small) {
        columns = round_down(std::min<Elements>(problem.soc.l0c_bytes / sum_bytes / rows, 512), data_block_bytes);
        depth = std::min(depth, round_down(l0_half_bytes / std::max(rows, columns), 64));
        if (problem.n > columns * problem.cores) return;
    } else {
        columns = best_small_m_width(problem, rows);
    }
    const std::tuple block{rows / fractal_rows, columns / fractal_rows, depth / int8_depth};
    if (block == std::tie(plan.m_l0, plan.n_l0, plan.k_l0)) return;

    Count step_a = very_small ? 8 : 4;
    Count step_b = 4;
    for (bool a_next = true; 2 * depth * (step_a * rows + step_b * columns) > problem.soc.l1_bytes - 256;
         a_next = !a_next) {
        Count& halved = a_next ? step_a : step_b;
        halved /= 2;
    }
    plan = {.batch_dim = plan.batch_dim, .n_dim = cores_for(problem, columns), .db_al1 = 2, .db_bl1 = 2};
    std::tie(plan.m_l0, plan.n_l0, plan.k_l0) = block;
    plan.k_al1 = std::max<Count>(step_a, 1) * plan.k_l0;
    plan.k_bl1 = std::max<Count>(step_b, 1) * plan.k_l0;
}

bool takes_opt_kernel(const TilerCase& problem, const TilerPlan& plan) {
    const Elements base_m = plan.m_l0 * fractal_rows;
    const Elements row_width = round_up(ceil_div(problem.n, plan.n_dim), plan.n_l0 * fractal_rows);
    const Bytes slots = sum_bytes * problem.cores * base_m * row_width;
    const bool one_block_row = problem.m <= base_m;
    if (problem.per_token && slots < workspace_limit && (one_block_row || on_token_list(problem))) return true;
    if (problem.batches() > 1) return false;
    if (one_block_row && on_kn_list(problem)) return true;
    const bool usual_weights = !problem.transpose_x1 && problem.nz_weights() != problem.transpose_x2;
    return problem.per_token && problem.per_channel && problem.m <= small_m && !problem.bias_dtype && usual_weights &&
           problem.k % 64 == 0 && problem.n % 64 == 0 && ceil_div(problem.m, plan.m_dim) <= base_m &&
           slots <= workspace_limit;
}

Kernel plan_kernel(const TilerCase& problem, const TilerPlan& plan) {
    if (problem.soc.is_310p()) return Kernel::v200_general;
    if (!problem.mixed()) return Kernel::cube_general;
    if (takes_opt_kernel(problem, plan)) return problem.per_token ? Kernel::pertoken_opt : Kernel::bf16_opt;
    return problem.per_token ? Kernel::pertoken_general : Kernel::bf16_general;
}

void share_out_work(const TilerCase& problem, const TilerPlan& plan, Tiling& tiling) {
    const auto share = [](Elements total, Count cores, Elements base, bool contiguous) {
        return round_up(ceil_div(total, cores), contiguous && total >= base ? base : fractal_rows);
    };
    tiling.single_core_m = share(problem.m, plan.m_dim, tiling.base_m, problem.transpose_x1);
    tiling.single_core_n = share(problem.n, plan.n_dim, tiling.base_n, !problem.transpose_x2);
    tiling.single_core_k = plan.k_dim > 1 ? round_up(ceil_div(problem.k, plan.k_dim), int8_depth) : problem.k;
    tiling.single_core_batch = ceil_div(problem.batches(), plan.batch_dim);

    if (problem.mixed()) {
        tiling.real_single_core_m = tiling.single_core_m;
        tiling.real_single_core_n = tiling.single_core_n;
    }
    tiling.used_cores = std::min(problem.cores, grid_shares(problem, tiling));
    if (tiling.kernel == Kernel::pertoken_opt) {
        tiling.single_core_m = tiling.base_m;
        tiling.single_core_n = tiling.base_n;
    }
}

/// Keeps in L1 the operand that spans k; if both do, whichever then loads less.
Count iterate_order(const TilerPlan& plan, const Tiling& tiling) {
    if (plan.k_al1 * int8_depth < tiling.single_core_k) return 0;
    if (plan.k_bl1 * int8_depth < tiling.single_core_k) return 1;
    const Elements rows = tiling.single_core_m;
    const Elements columns = tiling.single_core_n;
    const Elements keeping_a = rows + columns * ceil_div(rows, plan.m_al1 * tiling.base_m);
    const Elements keeping_b = columns + rows * ceil_div(columns, plan.n_bl1 * tiling.base_n);
    return keeping_a < keeping_b ? 1 : 0;
}

/// The 310P reorders x1 in one half of UB. A step_m of 0 means that not even one block fits.
void fit_x1_into_ub(const TilerCase& problem, Tiling& tiling) {
    const Bytes depth = tiling.step_ka * tiling.base_k;
    const Bytes block = tiling.base_m * (depth + (depth == 512 ? 1 : 0));
    tiling.step_m = std::min(tiling.step_m, problem.soc.ub_bytes / 2 / block);
}

/// A mixed kernel hands over a whole pass at once, so a pass is cut to one line of blocks, and to the workspace limit.
void cut_passes_to_workspace(const TilerCase& problem, Tiling& tiling) {
    Elements rows = tiling.real_single_core_m;
    Elements columns = tiling.real_single_core_n;
    if (rows > tiling.base_m && columns > tiling.base_n) {
        if (ceil_div(rows, tiling.base_m) <= ceil_div(columns, tiling.base_n)) {
            rows = tiling.single_core_m = tiling.base_m;
            tiling.step_m = 1;
        } else {
            columns = tiling.single_core_n = tiling.base_n;
            tiling.step_n = 1;
        }
    }
    rows = std::max(rows, tiling.base_m);
    columns = std::max(columns, tiling.base_n);
    if (tiling.kernel == Kernel::pertoken_opt) columns = round_up(columns, tiling.base_n);

    if (sum_bytes * rows * columns * tiling.used_cores > workspace_limit) {
        const Elements allowed = workspace_limit / tiling.used_cores / sum_bytes;
        rows =
            std::max(tiling.base_m, fractal_rows * (ceil_div(rows, fractal_rows) / ceil_div(rows * columns, allowed)));
        columns = tiling.base_n * ceil_div(ceil_div(columns, tiling.base_n), ceil_div(rows * columns, allowed));
        while (rows * columns > allowed && columns > tiling.base_n) columns -= tiling.base_n;
        tiling.single_core_m = rows;
        tiling.single_core_n = columns;
        if (tiling.step_m * tiling.base_m > rows) tiling.step_m = 1;
        if (tiling.step_n * tiling.base_n > columns) tiling.step_n = 1;
    }
    tiling.workspace_bytes = problem.soc.system_workspace_bytes + sum_bytes * rows * columns * tiling.used_cores;
}

}  // namespace

Tiling tiling_from_plan(const TilerCase& problem, TilerPlan plan) {
    if (takes_small_m_block(problem)) apply_small_m_block(problem, plan);
    const Kernel kernel = plan_kernel(problem, plan);
    if (kernel == Kernel::pertoken_opt) plan.m_al1 = plan.n_bl1 = 1;
    Tiling tiling{
        .kernel = kernel,
        .base_m = plan.m_l0 * fractal_rows,
        .base_n = plan.n_l0 * fractal_rows,
        .base_k = plan.k_l0 * int8_depth,
        .step_m = plan.m_al1,
        .step_n = plan.n_bl1,
        .step_ka = ceil_div(plan.k_al1, plan.k_l0),
        .step_kb = ceil_div(plan.k_bl1, plan.k_l0),
        .db_l0a = 2,
        .db_l0b = 2,
        .db_l0c = plan.db_l0c,
    };
    share_out_work(problem, plan, tiling);
    tiling.iterate_order = iterate_order(plan, tiling);
    if (problem.soc.is_310p()) {
        fit_x1_into_ub(problem, tiling);
        if (has_narrow_blocks(problem, tiling)) tiling.kernel = Kernel::v200_general_clean;
    } else if (problem.mixed()) {
        cut_passes_to_workspace(problem, tiling);
    } else if (tiling.single_core_k < problem.k) {
        tiling.kernel = Kernel::cube_split_k;
    }
    tiling.depth_a1 = tiling.step_ka * tiling.step_m * plan.db_al1;
    tiling.depth_b1 = tiling.step_kb * tiling.step_n * plan.db_bl1;
    set_derived_fields(problem, tiling);
    return tiling;
}

TilerPlan plan_for_tiling(const TilerCase& problem, const Tiling& tiling) {
    const Fractals depth = tiling.base_k / int8_depth;
    return {.batch_dim = ceil_div(problem.batches(), tiling.single_core_batch),
            .m_dim = ceil_div(problem.m, tiling.share_m()),
            .n_dim = ceil_div(problem.n, tiling.share_n()),
            .k_dim = ceil_div(problem.k, tiling.single_core_k),
            .m_l0 = tiling.base_m / fractal_rows,
            .n_l0 = tiling.base_n / fractal_rows,
            .k_l0 = depth,
            .k_al1 = tiling.step_ka * depth,
            .k_bl1 = tiling.step_kb * depth,
            .m_al1 = tiling.step_m,
            .n_bl1 = tiling.step_n,
            .db_al1 = tiling.a_buffers(),
            .db_bl1 = tiling.b_buffers(),
            .db_l0c = tiling.db_l0c};
}

bool fits_310p_l1(const TilerCase& problem, const Tiling& tiling) {
    const Bytes tiles = tiling.base_k * (tiling.depth_a1 * tiling.base_m + tiling.depth_b1 * tiling.base_n);
    const bool padded = tiling.step_ka * tiling.base_k % 512 == 0;
    const Bytes padding = padded ? data_block_bytes * tiling.base_m * (tiling.depth_a1 / tiling.step_ka) : 0;
    return tiles + padding <= problem.soc.l1_bytes;
}

}  // namespace cubesim
