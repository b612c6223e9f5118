// Follows op_host/op_tiling/quant_batch_matmul_v3_basic_tiling.cpp of the vendor's ops-nn.
#include "kernels/quant_matmul/tilers/basic/block_grid.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <vector>

namespace cubesim {
namespace {

constexpr Count max_blocks_in_a_region = 625;
constexpr Count worst_clash_allowed = 6;
constexpr Bytes largest_uncut_matrix = 128 * mib;
constexpr Bytes operand_too_small_to_cut = 15 * mib;

double usable_l2(const TilerCase& problem) {
    const double share = (problem.mixed() ? 110.0 : 100.0) / 192;  // so many MiB of the largest L2
    return basic_l2_bytes(problem) * share;
}

bool fits_uncut(const TilerCase& problem) {
    const Bytes operand = std::max(problem.m, problem.n) * bytes_for(problem.k, problem.operands);
    const Bytes largest = std::max(operand, problem.m * problem.n * size_of(problem.out_dtype));
    return problem.footprint(problem.m, problem.n) < usable_l2(problem) && largest < largest_uncut_matrix;
}

/// Regions of equal size, from few cuts of m to many.
std::vector<BlockGrid> candidate_regions(const BlockGrid& whole, Count cores) {
    std::vector<BlockGrid> regions;
    Count last_n_cuts = 0;
    for (Count rows = max_blocks_in_a_region; rows >= 1; --rows) {
        const Count m_cuts = ceil_div(whole.rows, rows);
        if (rows > 1 && ceil_div(whole.rows, rows - 1) == m_cuts) continue;
        for (Count columns = max_blocks_in_a_region / rows; columns >= 1; --columns) {
            const Count n_cuts = ceil_div(whole.columns, columns);
            if (n_cuts == last_n_cuts) continue;
            last_n_cuts = n_cuts;
            regions.emplace_back(round_up(ceil_div(whole.m, m_cuts), whole.block.m),
                                 round_up(ceil_div(whole.n, n_cuts), whole.block.n), whole.block, cores);
        }
    }
    return regions;
}

/// The first waves of a whole region, and of those cut short in n, in m and in both.
using Waves = std::array<FirstWave, 4>;

/// Lowers `waves` to the region's, stopping with false at the first that is worse.
bool clashes_no_more(const TilerCase& problem, const BlockGrid& whole, const BlockGrid& region, Waves& waves) {
    auto* wave = waves.begin();
    for (const Elements m : {region.m, whole.m % region.m}) {
        for (const Elements n : {region.n, whole.n % region.n}) {
            FirstWave& so_far = *wave++;
            if (m == 0 || n == 0) continue;
            const FirstWave own = BlockGrid(m, n, region.block, problem.cores).first_wave(region.natural_order());
            if (own.clash() > worst_clash_allowed || own.max_in_a_row > so_far.max_in_a_row ||
                own.max_in_a_column > so_far.max_in_a_column) {
                return false;
            }
            so_far = own;
        }
    }
    return true;
}

bool tail_is_nearly_whole(Elements total, Elements side) { return total % side == 0 || total % side >= 0.8 * side; }

std::optional<BlockGrid> choose_region(const TilerCase& problem, const BlockGrid& whole) {
    constexpr Count unseen = std::numeric_limits<Count>::max();
    Waves best_waves;
    best_waves.fill({unseen, unseen});
    std::optional<BlockGrid> best;
    for (const BlockGrid& region : candidate_regions(whole, problem.cores)) {
        if (best && region.used_cores < best->used_cores) continue;
        if (problem.footprint(region.m, region.n) >= std::floor(usable_l2(problem))) continue;
        Waves waves = best_waves;
        const bool no_worse = clashes_no_more(problem, whole, region, waves);
        if (!best || (no_worse && tail_is_nearly_whole(whole.m, region.m) && tail_is_nearly_whole(whole.n, region.n))) {
            best = region;
            best_waves = waves;
        }
    }
    return best;
}

Count blocks_per_region(Count wanted, Elements total, Elements side, Bytes line) {
    return wanted >= total / side || total * line <= operand_too_small_to_cut ? ceil_div(total, side) : wanted;
}

}  // namespace

BlockGrid::BlockGrid(Elements m, Elements n, BlockSize block, Count cores)
    : m(m),
      n(n),
      block(block),
      rows(ceil_div(m, block.m)),
      columns(ceil_div(n, block.n)),
      used_cores(std::min(blocks(), cores)),
      rounds(ceil_div(blocks(), used_cores)) {}

Order BlockGrid::order_avoiding_clash(Order otherwise) const {
    if (m_clash()) return Order::column;
    return n_clash() ? Order::row : otherwise;
}

FirstWave BlockGrid::first_wave(Order order) const {
    std::map<Count, Count> in_row;
    std::map<Count, Count> in_column;
    FirstWave wave;
    for (Count core = 0; core < used_cores; ++core) {
        const Count first = core * (blocks() / used_cores) + std::min(core, blocks() % used_cores);
        const Count row = order == Order::row ? first / columns : first % rows;
        const Count column = order == Order::row ? first % columns : first / rows;
        wave.max_in_a_row = std::max(wave.max_in_a_row, ++in_row[row]);
        wave.max_in_a_column = std::max(wave.max_in_a_column, ++in_column[column]);
    }
    wave.lines_touched = std::ssize(in_row) * block.m + std::ssize(in_column) * block.n;
    return wave;
}

void set_l2_regions(const TilerCase& problem, const BlockGrid& grid, Tiling& tiling) {
    BlockGrid region = grid;
    if (!fits_uncut(problem)) {
        // With int4 the vendor searches as if both sides of the output were twice as long.
        const Count stretch = problem.values_per_byte();
        const BlockGrid searched(stretch * grid.m, stretch * grid.n, grid.block, problem.cores);
        const std::optional<BlockGrid> chosen = choose_region(problem, searched);
        tiling.cal_order = chosen ? static_cast<Count>(chosen->natural_order()) : 0;
        region = chosen.value_or(searched);
    }
    const Bytes line = bytes_for(problem.k, problem.operands);
    tiling.m_tile_block = blocks_per_region(region.rows, problem.m, grid.block.m, line);
    tiling.n_tile_block = blocks_per_region(region.columns, problem.n, grid.block.n, line);
    tiling.m_tile_cnt_l2 = ceil_div(grid.rows, tiling.m_tile_block);
    tiling.n_tile_cnt_l2 = ceil_div(grid.columns, tiling.n_tile_block);
}

}  // namespace cubesim
