#include "kernels/quant_matmul/tiling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::array<std::string_view, 14> kernel_names{
    "cube_general", "cube_basic",         "cube_split_k",   "bf16_general",        "bf16_basic",
    "bf16_opt",     "pertoken_general",   "pertoken_basic", "pertoken_basic_1to2", "pertoken_opt",
    "v200_general", "v200_general_clean", "v200_pp",        "v200_pp_pertoken",
};

constexpr std::array tiling_field_table{
    TilingField{"tiling_key", &Tiling::tiling_key, true},
    TilingField{"workspace_bytes", &Tiling::workspace_bytes, true},
    TilingField{"used_cores", &Tiling::used_cores},
    TilingField{"single_core_batch", &Tiling::single_core_batch},
    TilingField{"single_core_m", &Tiling::single_core_m},
    TilingField{"single_core_n", &Tiling::single_core_n},
    TilingField{"single_core_k", &Tiling::single_core_k},
    TilingField{"real_single_core_m", &Tiling::real_single_core_m},
    TilingField{"real_single_core_n", &Tiling::real_single_core_n},
    TilingField{"base_m", &Tiling::base_m},
    TilingField{"base_n", &Tiling::base_n},
    TilingField{"base_k", &Tiling::base_k},
    TilingField{"step_m", &Tiling::step_m},
    TilingField{"step_n", &Tiling::step_n},
    TilingField{"step_ka", &Tiling::step_ka},
    TilingField{"step_kb", &Tiling::step_kb},
    TilingField{"depth_a1", &Tiling::depth_a1},
    TilingField{"depth_b1", &Tiling::depth_b1},
    TilingField{"db_l0a", &Tiling::db_l0a, true},
    TilingField{"db_l0b", &Tiling::db_l0b, true},
    TilingField{"db_l0c", &Tiling::db_l0c},
    TilingField{"iterate_order", &Tiling::iterate_order},
    TilingField{"m_tile_cnt_l2", &Tiling::m_tile_cnt_l2},
    TilingField{"n_tile_cnt_l2", &Tiling::n_tile_cnt_l2},
    TilingField{"m_tile_block", &Tiling::m_tile_block},
    TilingField{"n_tile_block", &Tiling::n_tile_block},
    TilingField{"cal_order", &Tiling::cal_order},
    TilingField{"is_m_clash", &Tiling::is_m_clash, true},
    TilingField{"is_n_clash", &Tiling::is_n_clash, true},
    TilingField{"ub_calc_m", &Tiling::ub_calc_m},
    TilingField{"ub_calc_n", &Tiling::ub_calc_n, true},
    TilingField{"need_ub_buffer", &Tiling::need_ub_buffer, true},
    TilingField{"m_loop", &Tiling::m_loop, true},
    TilingField{"n_loop", &Tiling::n_loop, true},
    TilingField{"k_loop", &Tiling::k_loop, true},
    TilingField{"core_loop", &Tiling::core_loop, true},
    TilingField{"swizzle_direction", &Tiling::swizzle_direction},
    TilingField{"swizzle_count", &Tiling::swizzle_count},
};

}  // namespace

Count grid_shares(const Problem& problem, const Tiling& tiling) {
    return ceil_div(problem.m, tiling.share_m()) * ceil_div(problem.n, tiling.share_n()) *
           ceil_div(problem.k, tiling.single_core_k) * ceil_div(problem.batches(), tiling.single_core_batch);
}

std::string_view name_of(Kernel kernel) { return kernel_names.at(static_cast<std::size_t>(kernel)); }

std::string_view name_of(TilingPath path) {
    constexpr std::array names{"basic", "bank", "generic", "pp"};
    return names.at(static_cast<std::size_t>(path));
}

Kernel parse_kernel(std::string_view name) {
    const auto* found = std::ranges::find(kernel_names, lower_case(name));
    if (found == kernel_names.end()) {
        throw InputError("unknown kernel '{:.60}': use one of {}", name, fmt::join(kernel_names, ", "));
    }
    return static_cast<Kernel>(found - kernel_names.begin());
}

std::span<const TilingField> tiling_fields() { return tiling_field_table; }

}  // namespace cubesim
