#include "kernels/quant_matmul/tiling.hpp"

#include <fmt/format.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array tiling_field_table{
    TilingField{"tiling_key", &Tiling::tiling_key},
    TilingField{"workspace_bytes", &Tiling::workspace_bytes},
    TilingField{"used_cores", &Tiling::used_cores, ReadBy::all},
    TilingField{"single_core_batch", &Tiling::single_core_batch, ReadBy::grid},
    TilingField{"single_core_m", &Tiling::single_core_m, ReadBy::library_loop},
    TilingField{"single_core_n", &Tiling::single_core_n, ReadBy::library_loop},
    TilingField{"single_core_k", &Tiling::single_core_k, ReadBy::library_loop},
    TilingField{"real_single_core_m", &Tiling::real_single_core_m, ReadBy::mixed_grid},
    TilingField{"real_single_core_n", &Tiling::real_single_core_n, ReadBy::mixed_grid},
    TilingField{"base_m", &Tiling::base_m, ReadBy::all, 1, largest_l1_field},
    TilingField{"base_n", &Tiling::base_n, ReadBy::all, 1, largest_l1_field},
    TilingField{"base_k", &Tiling::base_k, ReadBy::all, 1, largest_l1_field},
    TilingField{"step_m", &Tiling::step_m, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"step_n", &Tiling::step_n, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"step_ka", &Tiling::step_ka, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"step_kb", &Tiling::step_kb, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"depth_a1", &Tiling::depth_a1, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"depth_b1", &Tiling::depth_b1, ReadBy::library_loop, 1, largest_l1_field},
    TilingField{"db_l0a", &Tiling::db_l0a},
    TilingField{"db_l0b", &Tiling::db_l0b},
    TilingField{"db_l0c", &Tiling::db_l0c, ReadBy::library_loop},
    TilingField{"iterate_order", &Tiling::iterate_order, ReadBy::library_loop, 0},
    TilingField{"m_tile_cnt_l2", &Tiling::m_tile_cnt_l2, ReadBy::regions},
    TilingField{"n_tile_cnt_l2", &Tiling::n_tile_cnt_l2, ReadBy::regions},
    TilingField{"m_tile_block", &Tiling::m_tile_block, ReadBy::regions},
    TilingField{"n_tile_block", &Tiling::n_tile_block, ReadBy::regions},
    TilingField{"cal_order", &Tiling::cal_order, ReadBy::regions, 0},
    TilingField{"is_m_clash", &Tiling::is_m_clash},
    TilingField{"is_n_clash", &Tiling::is_n_clash},
    TilingField{"ub_calc_m", &Tiling::ub_calc_m, ReadBy::mixed},
    TilingField{"ub_calc_n", &Tiling::ub_calc_n},
    TilingField{"need_ub_buffer", &Tiling::need_ub_buffer},
    TilingField{"m_loop", &Tiling::m_loop},
    TilingField{"n_loop", &Tiling::n_loop},
    TilingField{"k_loop", &Tiling::k_loop},
    TilingField{"core_loop", &Tiling::core_loop},
    TilingField{"swizzle_direction", &Tiling::swizzle_direction, ReadBy::bands, 0},
    TilingField{"swizzle_count", &Tiling::swizzle_count, ReadBy::bands},
};

}  // namespace

Count grid_shares(const Problem& problem, const Tiling& tiling) {
    return ceil_div(problem.m, tiling.share_m()) * ceil_div(problem.n, tiling.share_n()) *
           ceil_div(problem.k, tiling.single_core_k) * ceil_div(problem.batches(), tiling.single_core_batch);
}

bool TilingField::is_read_by(Kernel kernel) const {
    const Variant& variant = variant_of(kernel);
    switch (read_by) {
        case ReadBy::all: return true;
        case ReadBy::library_loop: return variant.walk != Walk::bands;
        case ReadBy::regions: return variant.walk == Walk::regions;
        case ReadBy::grid: return variant.walk == Walk::grid;
        case ReadBy::bands: return variant.walk == Walk::bands;
        case ReadBy::mixed: return variant.mixed();
        case ReadBy::mixed_grid: return variant.mixed() && variant.walk == Walk::grid;
        case ReadBy::derived: break;
    }
    return false;
}

std::string_view name_of(TilingPath path) {
    constexpr std::array names{"basic", "bank", "generic", "pp"};
    return names.at(static_cast<std::size_t>(path));
}

Kernel parse_kernel(std::string_view name) {
    std::vector<std::string_view> names;
    for (const Variant& variant : variants) {
        if (variant.name == lower_case(name)) return variant.kernel;
        names.push_back(variant.name);
    }
    throw InputError("unknown kernel '{:.60}': use one of {}", name, fmt::join(names, ", "));
}

std::span<const TilingField> tiling_fields() { return tiling_field_table; }

}  // namespace cubesim
