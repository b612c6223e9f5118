#include "studies/tune/search_space.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "model/isa/footprint.hpp"

namespace cubesim {
namespace {

class Variations {
public:
    Variations(const TilerCase& problem, const Tiling& origin) : problem_(problem), origin_(origin) {}

    template <class... Args>
    void add(fmt::format_string<Args...> settings, Args&&... args) {
        if (const std::optional<Tiling> tiling =
                try_retile(problem_, origin_, fmt::format(settings, std::forward<Args>(args)...)))
            legal.push_back(*tiling);
    }

    std::vector<Tiling> legal;

private:
    const TilerCase& problem_;
    const Tiling& origin_;
};

/// 1, 2, 3, 4, 6, 8, 12, ... and `most` itself.
std::vector<Count> ladder(Count most) {
    std::vector<Count> values;
    for (Count value = 1; value < most;
         value += std::max<Count>(1, std::bit_floor(static_cast<std::uint64_t>(value)) / 2))
        values.push_back(value);
    values.push_back(most);
    return values;
}

void vary_l1(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    const Count whole_k = ceil_div(tiling.single_core_k, tiling.base_k);
    for (const Count step : ladder(std::min<Count>(whole_k, 512))) {
        variations.add("step_ka={}", step);
        variations.add("step_kb={}", step);
        variations.add("step_ka={0},step_kb={0}", step);
        variations.add("step_ka={0},depth_a1={0},step_m=1,step_kb={1},iterate_order=1", whole_k, step);
        variations.add("step_kb={0},depth_b1={0},step_n=1,step_ka={1},iterate_order=0", whole_k, step);
    }
    for (const Count buffers : {1, 2}) {
        variations.add("depth_a1={}", buffers * tiling.step_m * tiling.step_ka);
        variations.add("depth_b1={}", buffers * tiling.step_n * tiling.step_kb);
    }
    for (const Count across : {1, 2, 4}) {
        if (across * tiling.base_m <= problem.m && !is_basic(tiling.kernel)) variations.add("step_m={}", across);
        if (across * tiling.base_n <= problem.n && !is_basic(tiling.kernel)) variations.add("step_n={}", across);
    }
}

void vary_regions(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    variations.add("cal_order={}", tiling.cal_order == column_order ? 1 : column_order);
    for (const Count blocks : ladder(ceil_div(problem.m, tiling.base_m))) variations.add("m_tile_block={}", blocks);
    for (const Count blocks : ladder(ceil_div(problem.n, tiling.base_n))) variations.add("n_tile_block={}", blocks);
}

void vary_shares(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    const char* prefix = is_mixed(tiling.kernel) ? "real_" : "";
    variations.add("iterate_order={}", 1 - tiling.iterate_order);
    const Count cores = problem.cores / ceil_div(problem.batches(), tiling.single_core_batch);
    for (Count down = 1; down <= std::min(cores, problem.m_fractals()); ++down) {
        const Elements rows = round_up(ceil_div(problem.m, down), fractal_rows);
        for (const Elements unit : {tiling.base_n, problem.n_alignment()}) {
            variations.add("{0}single_core_m={1},{0}single_core_n={2}", prefix, rows,
                           round_up(ceil_div(problem.n, cores / down), unit));
        }
    }
    for (const Count parts : {2, 3, 4, 8}) {
        if (problem.out_dtype == DType::int32)
            variations.add("single_core_k={}", round_up(ceil_div(problem.k, parts), tiling.base_k));
    }
}

}  // namespace

std::vector<Tiling> block_tilings(const TilerCase& problem, const Tiling& vendors) {
    Variations variations(problem, vendors);
    const Elements tallest = std::min(round_up(problem.m, problem.m_alignment()), largest_block_side);
    const Elements widest = std::min(round_up(problem.n, problem.n_alignment()), largest_block_side);
    for (const Kernel kernel : kernels_for(problem)) {
        // These two follow from other fields.
        if (kernel == Kernel::cube_split_k || kernel == Kernel::v200_general_clean) continue;
        for (Elements rows = problem.m_alignment(); rows <= tallest; rows += problem.m_alignment()) {
            for (Elements columns = problem.n_alignment();
                 columns <= widest && sums_bytes(rows, columns) <= problem.soc.l0c_bytes;
                 columns += problem.n_alignment()) {
                variations.add("kernel={},base_m={},base_n={}", name_of(kernel), rows, columns);
            }
        }
    }
    return std::move(variations.legal);
}

std::vector<Tiling> neighbours_of(const TilerCase& problem, const Tiling& tiling) {
    Variations variations(problem, tiling);
    const Elements deepest =
        std::min(round_up(problem.k, fractal_depth),
                 is_pp(tiling.kernel) ? largest_block_side : l0_half_bytes / std::max(tiling.base_m, tiling.base_n));
    for (const Fractals depth : ladder(deepest / fractal_depth)) variations.add("base_k={}", depth * fractal_depth);
    for (Count cores = 1; cores <= problem.cores; ++cores) variations.add("used_cores={}", cores);
    if (is_pp(tiling.kernel)) {
        for (const Count band : ladder(problem.cores)) variations.add("swizzle_count={}", band);
        variations.add("swizzle_direction={}", 1 - tiling.swizzle_direction);
        return std::move(variations.legal);
    }
    for (const Kernel kernel : kernels_for(problem)) variations.add("kernel={}", name_of(kernel));
    variations.add("db_l0c={}", 3 - tiling.db_l0c);
    for (const Count slices : ladder(is_mixed(tiling.kernel) ? std::min<Count>(tiling.base_m, 32) : 1)) {
        if (is_mixed(tiling.kernel))
            variations.add("ub_calc_m={}", ceil_div(std::min(tiling.base_m, problem.m), slices));
    }
    vary_l1(problem, tiling, variations);
    is_basic(tiling.kernel) ? vary_regions(problem, tiling, variations) : vary_shares(problem, tiling, variations);
    return std::move(variations.legal);
}

}  // namespace cubesim
