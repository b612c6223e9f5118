// Follows matmul/transpose_batch_mat_mul/op_host/op_tiling/pp_matmul_* of the vendor's ops-nn.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"

namespace cubesim {
namespace {

constexpr Bytes pp_chunk_pair_bytes = 128 * kib;
constexpr Elements pp_depth_granule = 256;
constexpr float l2_over_dram_rate = 5;

Count pp_blocks(const TilerCase& problem, BlockSize block) {
    return problem.batches() * ceil_div(problem.m, block.m) * ceil_div(problem.n, block.n);
}

/// Bytes loaded per multiplication. Where a wave's operand outgrows L2, the vendor makes it cheaper, not dearer.
float pp_cost(const TilerCase& problem, BlockSize block) {
    const Count cores = std::min(pp_blocks(problem, block), problem.cores);
    const Count columns_of_blocks = ceil_div(problem.n, block.n);
    const bool within_one_row = cores < columns_of_blocks;
    const Elements rows = within_one_row ? block.m : cores / columns_of_blocks * block.m;
    const Elements columns = within_one_row ? problem.cores * block.n : problem.n;
    const auto weight = [&](Elements lines) {
        return lines * problem.k > problem.soc.l2_bytes ? l2_over_dram_rate : 1.0F;
    };
    return 1.0F / (weight(rows) * static_cast<float>(block.n)) + 1.0F / (weight(columns) * static_cast<float>(block.m));
}

BlockSize choose_pp_block(const TilerCase& problem) {
    const bool m_leads = problem.m >= problem.n;
    const auto [shorter, longer] = std::minmax(problem.m, problem.n);
    // The natural logarithm is the vendor's.
    const Elements granule = fractal_rows << static_cast<int>(std::ceil(std::log(ceil_div(shorter, fractal_rows))));
    BlockSize best;
    float minimum = std::numeric_limits<float>::infinity();
    for (Elements lead = fractal_rows; lead <= std::min(largest_pp_side, round_up(longer, fractal_rows)); lead *= 2) {
        for (Elements other = fractal_rows; other <= std::min(largest_pp_side, round_up(shorter, granule));
             other *= 2) {
            const BlockSize block = m_leads ? BlockSize{lead, other} : BlockSize{other, lead};
            if ((problem.per_token && lead * other > l0c_sums) || pp_cost(problem, block) >= minimum) continue;
            best = block;
            minimum = pp_cost(problem, block);
        }
    }
    return best;
}

/// The band width with which one wave of cores touches the least data. The direction is that of the last width tried.
void set_bands(const TilerCase& problem, Tiling& tiling) {
    Elements minimum = problem.k * (problem.m + problem.n);
    tiling.swizzle_count = 1;
    for (Count width = 1; width <= tiling.used_cores; ++width) {
        const Count length = ceil_div(tiling.used_cores, width);
        const bool along_m = width * tiling.base_n + problem.m < length * tiling.base_m + problem.n;
        const Elements touched =
            along_m ? width * tiling.base_n + length * tiling.base_m : width * tiling.base_m + length * tiling.base_n;
        tiling.swizzle_direction = along_m ? 1 : 0;
        if (touched < minimum || (along_m && touched == minimum)) {
            minimum = touched;
            tiling.swizzle_count = width;
        }
    }
}

}  // namespace

Tiling pp_tiling(const TilerCase& problem, BlockSize block) {
    const Elements depth =
        std::max(int8_depth, round_down(pp_chunk_pair_bytes / (block.m + block.n), pp_depth_granule));
    Tiling tiling{
        .kernel = problem.per_token ? Kernel::v200_pp_pertoken : Kernel::v200_pp,
        .used_cores = std::min(pp_blocks(problem, block), problem.cores),
        .base_m = block.m,
        .base_n = block.n,
        .base_k = depth,
        .m_loop = ceil_div(problem.m, block.m),
        .n_loop = ceil_div(problem.n, block.n),
        .k_loop = ceil_div(problem.k, depth),
        .core_loop = pp_blocks(problem, block),
    };
    set_bands(problem, tiling);
    set_derived_fields(problem, tiling);
    return tiling;
}

Tiling pp_tiling(const TilerCase& problem) { return pp_tiling(problem, choose_pp_block(problem)); }

}  // namespace cubesim
