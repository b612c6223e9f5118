#include "kernels/quant_matmul/schedule/streams.hpp"

namespace cubesim {
namespace {

Pass pass_of(const KernelSetup& setup, Count batch, Span m, Span n, Span k) {
    const Problem& problem = setup.problem;
    const Shape out_batch = problem.out_batch();
    return {.m = m,
            .n = n,
            .k = k,
            .matrices = {.x1 = broadcast_index(problem.x1_batch, out_batch, batch),
                         .x2 = broadcast_index(problem.x2_batch, out_batch, batch),
                         .bias = problem.batched_bias ? batch : 0,
                         .out = batch},
            .x2_bypasses_l2 = capabilities_of(setup.soc).has_l2_bypass && problem.m <= setup.tiling.base_m};
}

Pass one_block(const KernelSetup& setup, Count batch, Count row, Count column) {
    const Problem& problem = setup.problem;
    return pass_of(setup, batch, Span{0, problem.m}.piece(row, setup.tiling.base_m),
                   Span{0, problem.n}.piece(column, setup.tiling.base_n), {0, problem.k});
}

/// The basic kernels snake through L2 regions. In each, a core takes one run of consecutive blocks, and the cores
/// that get a longer run take turns.
Generator<Pass> walk_regions(const KernelSetup& setup, Count core) {
    const Problem& problem = setup.problem;
    const Tiling& tiling = setup.tiling;
    const Span all_rows{0, ceil_div(problem.m, tiling.base_m)};
    const Span all_columns{0, ceil_div(problem.n, tiling.base_n)};
    const Count cores = tiling.used_cores;
    const Count regions_per_row = tiling.n_tile_cnt_l2;
    for (Count batch = 0, batches = problem.batches(); batch < batches; ++batch) {
        Count first_with_more = 0;
        for (Count region = 0; region < tiling.m_tile_cnt_l2 * regions_per_row; ++region) {
            const Count down = region / regions_per_row;
            const Count across =
                down % 2 == 0 ? region % regions_per_row : regions_per_row - 1 - region % regions_per_row;
            const Span rows = all_rows.piece(down, tiling.m_tile_block);
            const Span columns = all_columns.piece(across, tiling.n_tile_block);
            const Count blocks = rows.size * columns.size;

            Span run;
            for (Count each = 0; each <= core; ++each) {
                const bool gets_more = (each - first_with_more + cores) % cores < blocks % cores;
                run = {run.end(), blocks / cores + (gets_more ? 1 : 0)};
            }
            first_with_more = (first_with_more + blocks) % cores;

            for (Count place = run.first; place < run.end(); ++place) {
                const bool m_first = tiling.cal_order == column_order;
                Pass pass = one_block(setup, batch, rows.first + (m_first ? place % rows.size : place / columns.size),
                                      columns.first + (m_first ? place / rows.size : place % columns.size));
                co_yield pass;
            }
        }
    }
}

/// The general kernels cut the problem into a grid of shares, numbered with k varying fastest, then m, n and batch.
Generator<Pass> walk_grid(const KernelSetup& setup, Count core) {
    const Problem& problem = setup.problem;
    const Tiling& tiling = setup.tiling;
    const bool by_block = tiling.variant().passes_are_blocks();
    const Elements pass_m = by_block ? tiling.base_m : tiling.single_core_m;
    const Elements pass_n = by_block ? tiling.base_n : tiling.single_core_n;
    for (Count job = core; job < grid_shares(problem, tiling); job += tiling.used_cores) {
        Count rest = job;
        const auto next_axis = [&rest](Elements total, Elements share) {
            const Count shares = ceil_div(total, share);
            return Span{0, total}.piece(std::exchange(rest, rest / shares) % shares, share);
        };
        const Span k = next_axis(problem.k, tiling.single_core_k);
        const Span m = next_axis(problem.m, tiling.share_m());
        const Span n = next_axis(problem.n, tiling.share_n());
        const Span batches = next_axis(problem.batches(), tiling.single_core_batch);
        for (Count batch = batches.first; batch < batches.end(); ++batch) {
            for (Count row = 0; row < m.pieces(pass_m); ++row) {
                for (Count column = 0; column < n.pieces(pass_n); ++column) {
                    Pass pass = pass_of(setup, batch, m.piece(row, pass_m), n.piece(column, pass_n), k);
                    pass.place_in_row = column;
                    pass.keeps_x1 = by_block && column > 0;
                    co_yield pass;
                }
            }
        }
    }
}

/// The pp kernels deal blocks out one at a time, across bands that are swizzle_count blocks wide.
Generator<Pass> walk_bands(const KernelSetup& setup, Count core) {
    const Tiling& tiling = setup.tiling;
    const bool bands_of_columns = tiling.swizzle_direction == 1 && setup.problem.per_token;
    const Span across{0, bands_of_columns ? tiling.n_loop : tiling.m_loop};
    const Count length = bands_of_columns ? tiling.m_loop : tiling.n_loop;
    for (Count block = core; block < tiling.core_loop; block += tiling.used_cores) {
        const Count place = block % (across.size * length);
        const Span band = across.piece(place / (tiling.swizzle_count * length), tiling.swizzle_count);
        const Count in_band = place % (tiling.swizzle_count * length);
        const Count line = band.first + in_band % band.size;
        const Count along = in_band / band.size;
        Pass pass = one_block(setup, block / (across.size * length), bands_of_columns ? along : line,
                              bands_of_columns ? line : along);
        co_yield pass;
    }
}

}  // namespace

Generator<OutputBlock> blocks_of(const KernelSetup& setup, Count core) {
    const Tiling& tiling = setup.tiling;
    const auto walk = tiling.walks(Walk::regions) ? walk_regions : tiling.walks(Walk::bands) ? walk_bands : walk_grid;
    return blocks_of(walk(setup, core), setup.block_shape());
}

}  // namespace cubesim
