// The basic tiler's choice of block size.
// Follows op_host/op_tiling/quant_batch_matmul_v3_basic_tiling.cpp of the vendor's ops-nn.
#include <algorithm>
#include <cstdlib>
#include <span>
#include <vector>

#include "kernels/quant_matmul/tilers/basic/basic.hpp"
#include "kernels/quant_matmul/tilers/basic/block_grid.hpp"

namespace cubesim {
namespace {

using Sides = std::span<const Elements>;

constexpr Elements strided_sides[] = {64, 80, 96, 128, 192, 256, 320, 384, 512};
constexpr Elements contiguous_sides[] = {128, 256, 512, 1024};
constexpr Elements nz_sides[] = {64, 96, 128, 160, 192, 256, 320, 384, 512};
constexpr Elements power_of_two_sides[] = {64, 128, 256, 512};
constexpr BlockSize usual_block{128, 256};
constexpr Count many_rounds = 5;
constexpr Elements short_k = 2048;
constexpr double busy_share_of_cores = 0.8;
constexpr double nearly_square = 0.1;
constexpr double min_gain_in_first_wave = 1.3;

bool clearly_less(double one, double other) { return one < 0.9 * other; }
bool somewhat_less(double one, double other) { return one < 0.95 * other; }

BlockSize decode_block(const TilerCase& problem) {
    const Elements rows = round_up(problem.m, fractal_rows);
    const Elements widest = std::min(widest_decode_block(problem), l0c_sums / rows);
    const Elements share = columns_per_core(problem);
    if (share < narrowest_decode_block) return {rows, narrowest_decode_block};
    if (share > widest) return {rows, std::min(widest, usual_decode_block)};
    if (problem.m > fractal_rows) {
        for (const Elements columns : {usual_decode_block, widest_cube_block}) {
            const Count blocks = ceil_div(problem.n, columns);
            if (blocks >= busy_share_of_cores * problem.cores && blocks <= problem.cores) return {rows, columns};
        }
    }
    return {rows, share};
}

std::pair<Sides, Sides> sides_to_try(const TilerCase& problem) {
    if (problem.transpose_x2) return {problem.transpose_x1 ? Sides(contiguous_sides) : strided_sides, strided_sides};
    if (!problem.transpose_x1) return {strided_sides, problem.nz_weights() ? Sides(nz_sides) : contiguous_sides};
    if (problem.m >= problem.n || problem.nz_weights()) return {contiguous_sides, nz_sides};
    return {power_of_two_sides, power_of_two_sides};
}

/// Only int4 can need more than the sides of the lists have.
BlockSize with_whole_strips(const TilerCase& problem, BlockSize block) {
    return {block.m, round_up(block.n, problem.n_alignment())};
}

BlockSize clamped(const TilerCase& problem, BlockSize block) {
    return with_whole_strips(problem, {block.m > problem.m ? round_up(problem.m, problem.m_alignment()) : block.m,
                                       std::min(block.n, problem.n)});
}

BlockGrid grid_of(const TilerCase& problem, BlockSize block) { return {problem.m, problem.n, block, problem.cores}; }

std::vector<BlockGrid> candidate_grids(const TilerCase& problem) {
    const auto [heights, widths] = sides_to_try(problem);
    std::vector<BlockGrid> grids;
    for (const Elements height : heights) {
        for (const Elements width : widths) {
            if (problem.k <= short_k && (width == 160 || width == 192 || width == 320)) continue;
            const BlockSize block = clamped(problem, {height, width});
            const bool too_wide = (problem.int32_bias() && block.n > bias_table_columns) ||
                                  (!problem.mixed() && block.n > widest_cube_block);
            if (block.m * block.n <= l0c_sums && !too_wide) grids.push_back(grid_of(problem, block));
        }
        if (height >= problem.m) break;
    }
    return grids;
}

bool has_few_blocks(const TilerCase& problem) {
    const Count fewest =
        std::min(grid_of(problem, usual_block).blocks(), grid_of(problem, {usual_block.n, usual_block.m}).blocks());
    return !problem.transpose_x1 && (problem.transpose_x2 || problem.nz_weights()) && problem.k >= 512 &&
           fewest <= problem.cores / 2;
}

bool occupies_more_cores(const BlockGrid& grid, const BlockGrid& best, Count cores) {
    if (grid.blocks() == best.blocks()) return grid.block.n > best.block.n;
    return grid.blocks() > best.blocks() && grid.blocks() <= cores;
}

/// Rows of x1 and columns of x2 that all cores load together.
Elements lines_loaded(const BlockGrid& grid) { return grid.m * grid.columns + grid.n * grid.rows; }
Elements work_per_core(const BlockGrid& grid) { return grid.block.m * grid.block.n * grid.rounds; }
double work_per_line(BlockSize block) { return static_cast<double>(block.m * block.n) / (block.m + block.n); }

/// Keeps the best of the grids that it is shown: less loading first, then balance, then fewer clashes.
class BlockContest {
public:
    BlockContest(const TilerCase& problem, const BlockGrid& first)
        : problem_(problem), best_(first), min_load_(lines_loaded(first)) {}

    void consider(const BlockGrid& grid) {
        if (grid.block != best_.block && wins(grid)) best_ = grid;
    }
    BlockSize winner() const { return best_.block; }

private:
    bool wins(const BlockGrid& grid) {
        const Elements load = lines_loaded(grid);
        if (clearly_less(min_load_, load)) return false;
        const bool large_blocks = grid.rounds >= many_rounds && std::min(grid.block.m, grid.block.n) >= 128;
        if (clearly_less(load, min_load_) || (large_blocks && somewhat_less(load, lines_loaded(best_)))) return true;
        const bool loads_least = load < min_load_;
        min_load_ = std::min(min_load_, load);
        return suits_contiguous_axis(grid.block, loads_least) || is_better_balanced(grid);
    }

    bool suits_contiguous_axis(BlockSize block, bool loads_least) const {
        if (problem_.transpose_x1 && !problem_.transpose_x2) return true;
        if (!problem_.transpose_x1 && (problem_.transpose_x2 || problem_.nz_weights())) return false;
        const Elements side = problem_.transpose_x1 ? block.m : block.n;
        return side == 256 || (side == 512 && loads_least);
    }

    bool is_better_balanced(const BlockGrid& grid) const {
        const BlockSize block = grid.block;
        if (clearly_less(work_per_core(grid), work_per_core(best_))) return true;
        if (work_per_core(grid) > work_per_core(best_)) return false;
        if (grid.rounds >= many_rounds && work_per_line(block) > work_per_line(best_.block)) return true;
        if (block.m + block.n != best_.block.m + best_.block.n) return false;
        if (block.m < block.n && std::abs(problem_.m - problem_.n) < nearly_square * problem_.n) return true;
        return starts_on_less_data(grid);
    }

    bool starts_on_less_data(const BlockGrid& grid) const {
        const bool mixed = problem_.mixed();
        const FirstWave wave = grid.first_wave(grid.natural_order());
        const FirstWave best = best_.first_wave(best_.natural_order());
        const double weight_of_clashes = mixed ? 0.75 : 0.85;
        const Count worst_clash = mixed ? 8 : 6;
        const double gain_needed = std::max(weight_of_clashes * wave.clash() / best.clash(), min_gain_in_first_wave);
        return (mixed || problem_.n < problem_.k) && wave.clash() <= worst_clash && wave.clash() / 2 <= best.clash() &&
               best.lines_touched / gain_needed >= wave.lines_touched;
    }

    const TilerCase& problem_;
    BlockGrid best_;
    Elements min_load_;
};

BlockSize searched_block(const TilerCase& problem) {
    BlockGrid best = grid_of(problem, clamped(problem, usual_block));
    if (has_few_blocks(problem)) {
        for (const BlockGrid& grid : candidate_grids(problem)) {
            if (occupies_more_cores(grid, best, problem.cores)) best = grid;
        }
        return best.block;
    }
    BlockContest contest(problem, best);
    for (const BlockGrid& grid : candidate_grids(problem)) contest.consider(grid);
    return contest.winner();
}

}  // namespace

BlockSize choose_basic_block(const TilerCase& problem) {
    if (is_nz_decode(problem)) return with_whole_strips(problem, decode_block(problem));
    BlockSize block = searched_block(problem);
    if (problem.transpose_x1 && !problem.transpose_x2 && problem.nz_weights())
        block.n = std::min(block.n, data_block_bytes);
    return block;
}

}  // namespace cubesim
