#include <algorithm>
#include <bit>

#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "model/isa/instruction.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {
namespace {

constexpr Count deepest_l1_step = 512;
constexpr Count max_slices_tried = 32;

class Variations {
public:
    Variations(const TilerCase& problem, const Tiling& origin) : problem_(problem), origin_(origin) {}

    void add(std::vector<TileChange> fields, std::optional<Kernel> kernel = std::nullopt) {
        const Retiled varied = retile(problem_, origin_, {std::move(fields), kernel});
        if (!varied.fault) legal.push_back(varied.tiling);
    }
    void add(TilingMember member, Count value) { add({{member, value}}); }

    std::vector<Tiling> legal;

private:
    const TilerCase& problem_;
    const Tiling& origin_;
};

/// 1, 2, 3, 4, 6, 8, 12, ... and `maximum` itself.
std::vector<Count> ladder(Count maximum) {
    std::vector<Count> values;
    for (Count value = 1; value < maximum;
         value += std::max<Count>(1, std::bit_floor(static_cast<std::uint64_t>(value)) / 2))
        values.push_back(value);
    values.push_back(maximum);
    return values;
}

void vary_l1(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    const Count whole_k = ceil_div(tiling.single_core_k, tiling.base_k);
    for (const Count step : ladder(std::min(whole_k, deepest_l1_step))) {
        variations.add(&Tiling::step_ka, step);
        variations.add(&Tiling::step_kb, step);
        variations.add({{&Tiling::step_ka, step}, {&Tiling::step_kb, step}});
        variations.add({{&Tiling::step_ka, whole_k},
                        {&Tiling::depth_a1, whole_k},
                        {&Tiling::step_m, 1},
                        {&Tiling::step_kb, step},
                        {&Tiling::iterate_order, 1}});
        variations.add({{&Tiling::step_kb, whole_k},
                        {&Tiling::depth_b1, whole_k},
                        {&Tiling::step_n, 1},
                        {&Tiling::step_ka, step},
                        {&Tiling::iterate_order, 0}});
    }
    for (const Count buffers : {1, 2}) {
        variations.add(&Tiling::depth_a1, buffers * tiling.step_m * tiling.step_ka);
        variations.add(&Tiling::depth_b1, buffers * tiling.step_n * tiling.step_kb);
    }
    for (const Count across : {1, 2, 4}) {
        if (across * tiling.base_m <= problem.m && !tiling.walks(Walk::regions))
            variations.add(&Tiling::step_m, across);
        if (across * tiling.base_n <= problem.n && !tiling.walks(Walk::regions))
            variations.add(&Tiling::step_n, across);
    }
}

void vary_regions(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    variations.add(&Tiling::cal_order, tiling.cal_order == column_order ? 1 : column_order);
    for (const Count blocks : ladder(ceil_div(problem.m, tiling.base_m))) variations.add(&Tiling::m_tile_block, blocks);
    for (const Count blocks : ladder(ceil_div(problem.n, tiling.base_n))) variations.add(&Tiling::n_tile_block, blocks);
}

void vary_shares(const TilerCase& problem, const Tiling& tiling, Variations& variations) {
    const TilingMember share_m = tiling.mixed() ? &Tiling::real_single_core_m : &Tiling::single_core_m;
    const TilingMember share_n = tiling.mixed() ? &Tiling::real_single_core_n : &Tiling::single_core_n;
    variations.add(&Tiling::iterate_order, 1 - tiling.iterate_order);
    const Count cores = problem.cores / ceil_div(problem.batches(), tiling.single_core_batch);
    for (Count down = 1; down <= std::min(cores, problem.m_fractals()); ++down) {
        const Elements rows = round_up(ceil_div(problem.m, down), fractal_rows);
        for (const Elements unit : {tiling.base_n, problem.n_alignment()}) {
            variations.add({{share_m, rows}, {share_n, round_up(ceil_div(problem.n, cores / down), unit)}});
        }
    }
    for (const Count parts : {2, 3, 4, 8}) {
        if (problem.out_dtype == DType::int32)
            variations.add(&Tiling::single_core_k, round_up(ceil_div(problem.k, parts), tiling.base_k));
    }
}

}  // namespace

std::vector<Tiling> block_tilings(const TilerCase& problem, const Tiling& vendors) {
    Variations variations(problem, vendors);
    const Elements tallest = std::min(round_up(problem.m, problem.m_alignment()), largest_block_side);
    const Elements widest = std::min(round_up(problem.n, problem.n_alignment()), largest_block_side);
    for (const Kernel kernel : kernels_for(problem)) {
        if (variant_of(kernel).clears_output) continue;  // that follows from other fields
        for (Elements rows = problem.m_alignment(); rows <= tallest; rows += problem.m_alignment()) {
            for (Elements columns = problem.n_alignment();
                 columns <= widest && sums_bytes(rows, columns) <= problem.soc.l0c_bytes;
                 columns += problem.n_alignment()) {
                variations.add({{&Tiling::base_m, rows}, {&Tiling::base_n, columns}}, kernel);
            }
        }
    }
    return std::move(variations.legal);
}

std::vector<Tiling> neighbours_of(const TilerCase& problem, const Tiling& tiling) {
    Variations variations(problem, tiling);
    const Elements unit = problem.k_alignment();
    const Elements deepest =
        std::min(round_up(problem.k, unit), tiling.walks(Walk::bands) ? largest_block_side
                                                                      : elements_in(l0_half_bytes, problem.operands) /
                                                                            std::max(tiling.base_m, tiling.base_n));
    for (const Fractals depth : ladder(deepest / unit)) variations.add(&Tiling::base_k, depth * unit);
    for (Count cores = 1; cores <= problem.cores; ++cores) variations.add(&Tiling::used_cores, cores);
    if (tiling.walks(Walk::bands)) {
        for (const Count band : ladder(problem.cores)) variations.add(&Tiling::swizzle_count, band);
        variations.add(&Tiling::swizzle_direction, 1 - tiling.swizzle_direction);
        return std::move(variations.legal);
    }
    for (const Kernel kernel : kernels_for(problem)) variations.add({}, kernel);
    variations.add(&Tiling::db_l0c, tiling.db_l0c == 1 ? 2 : 1);
    if (tiling.mixed()) {
        for (const Count slices : ladder(std::min(tiling.base_m, max_slices_tried)))
            variations.add(&Tiling::ub_calc_m, ceil_div(std::min(tiling.base_m, problem.m), slices));
    }
    vary_l1(problem, tiling, variations);
    if (tiling.walks(Walk::regions)) vary_regions(problem, tiling, variations);
    if (tiling.walks(Walk::grid)) vary_shares(problem, tiling, variations);
    return std::move(variations.legal);
}

}  // namespace cubesim
