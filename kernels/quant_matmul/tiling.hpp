// The host's decision: which kernel runs, and how it cuts the problem. Fields carry the vendor's names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "kernels/quant_matmul/problem.hpp"

namespace cubesim {

enum class Kernel : std::uint8_t {
    cube_general,
    cube_basic,
    cube_split_k,
    bf16_general,
    bf16_basic,
    bf16_opt,
    pertoken_general,
    pertoken_basic,
    pertoken_basic_1to2,
    pertoken_opt,
    v200_general,
    v200_general_clean,
    v200_pp,
    v200_pp_pertoken,
};

constexpr bool is_basic(Kernel kernel) {
    return kernel == Kernel::cube_basic || kernel == Kernel::bf16_basic || kernel == Kernel::pertoken_basic ||
           kernel == Kernel::pertoken_basic_1to2;
}
/// Cube and vector cores work together.
constexpr bool is_mixed(Kernel kernel) { return kernel >= Kernel::bf16_general && kernel <= Kernel::pertoken_opt; }
constexpr bool is_pp(Kernel kernel) { return kernel == Kernel::v200_pp || kernel == Kernel::v200_pp_pertoken; }

constexpr bool uses_unit_flag(Kernel kernel) { return kernel == Kernel::cube_general || kernel == Kernel::cube_basic; }
/// The one kernel whose per-token results round differently: sum x (token scale x channel scale).
constexpr bool multiplies_scales_first(Kernel kernel) { return kernel == Kernel::pertoken_opt; }
/// For each cube core.
constexpr Count vector_cores_of(Kernel kernel) {
    return kernel == Kernel::pertoken_basic_1to2 ? 2 : is_mixed(kernel) ? 1 : 0;
}

/// cal_order's value for m varying fastest; the kernel reads any other as n varying fastest.
constexpr Count column_order = 2;

/// A field that the kernel does not use is 0.
struct Tiling {
    Kernel kernel = Kernel::cube_basic;
    Count tiling_key = 0;
    Bytes workspace_bytes = 0;
    Count used_cores = 0;  ///< also the launch's block_dim

    // One pass of the matmul loop, and a core's whole share when a mixed kernel needs several passes for it.
    Count single_core_batch = 0;
    Elements single_core_m = 0;
    Elements single_core_n = 0;
    Elements single_core_k = 0;
    Elements real_single_core_m = 0;
    Elements real_single_core_n = 0;

    // One MMAD; in the pp kernels base_k is one load into L1.
    Elements base_m = 0;
    Elements base_n = 0;
    Elements base_k = 0;

    // Base blocks per load into L1, and base blocks held there.
    Count step_m = 0;
    Count step_n = 0;
    Count step_ka = 0;
    Count step_kb = 0;
    Count depth_a1 = 0;
    Count depth_b1 = 0;
    Count db_l0a = 0;
    Count db_l0b = 0;
    Count db_l0c = 0;
    Count iterate_order = 0;  ///< within a pass, 0 advances m first and 1 advances n first

    // The basic kernels' L2 regions: how many, how many base blocks each, and the order inside one.
    Count m_tile_cnt_l2 = 0;
    Count n_tile_cnt_l2 = 0;
    Count m_tile_block = 0;
    Count n_tile_block = 0;
    Count cal_order = 0;
    Count is_m_clash = 0;
    Count is_n_clash = 0;

    // One slice of the vector epilogue.
    Elements ub_calc_m = 0;
    Elements ub_calc_n = 0;
    Bytes need_ub_buffer = 0;

    // The pp kernels' grid of blocks and its bands.
    Count m_loop = 0;
    Count n_loop = 0;
    Count k_loop = 0;
    Count core_loop = 0;
    Count swizzle_direction = 0;
    Count swizzle_count = 0;

    /// A core's share of the output in the kernels that cut it into a grid.
    Elements share_m() const { return is_mixed(kernel) ? real_single_core_m : single_core_m; }
    Elements share_n() const { return is_mixed(kernel) ? real_single_core_n : single_core_n; }

    Bytes a_tile_bytes() const { return step_m * base_m * step_ka * base_k; }
    Bytes b_tile_bytes() const { return step_n * base_n * step_kb * base_k; }
    Count a_buffers() const { return depth_a1 == 2 * step_m * step_ka ? 2 : 1; }
    Count b_buffers() const { return depth_b1 == 2 * step_n * step_kb ? 2 : 1; }

    auto operator<=>(const Tiling&) const = default;
};

/// How many shares that grid has.
Count grid_shares(const Problem& problem, const Tiling& tiling);

/// The 310P's general kernel uses UB in two halves.
inline Bytes ub_half_bytes(const Soc& soc) { return round_down(soc.ub_bytes / 2, block_bytes); }

/// Rows of x1 that are 512 bytes long would meet in one bank of UB, so they get a block of padding.
constexpr Bytes ub_row_pitch(Bytes width) { return width == 512 ? width + block_bytes : width; }

/// Rows of x1 that are this long are too far apart for one vector instruction, so it takes one for every block.
constexpr Bytes longest_strided_row = 1024;

enum class TilingPath : std::uint8_t { basic, bank, generic, pp };

struct TilingChoice {
    Tiling tiling;
    TilingPath path = TilingPath::basic;
    std::string reason;   ///< which rule decided, in a sentence
    bool vendors = true;  ///< false if the user changed it, or if the vendor's choice is unpublished and this is ours
};

std::string_view name_of(Kernel kernel);
std::string_view name_of(TilingPath path);

/// Throws InputError.
Kernel parse_kernel(std::string_view name);

struct TilingField {
    std::string_view name;
    std::int64_t Tiling::* member;
    bool derived = false;  ///< follows from the others, so a user cannot set it
};

/// Every numeric field.
std::span<const TilingField> tiling_fields();

}  // namespace cubesim
