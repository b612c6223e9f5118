// The host's decision: which kernel runs, and how it cuts the problem. Fields carry the vendor's names.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/variants.hpp"

namespace cubesim {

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

    const Variant& variant() const { return variant_of(kernel); }
    bool walks(Walk walk) const { return variant().walk == walk; }
    bool mixed() const { return variant().mixed(); }
    bool splits_k() const { return variant().sums_go == SumsGo::added_to_output; }

    /// A core's share of the output in the kernels that cut it into a grid.
    Elements share_m() const { return mixed() ? real_single_core_m : single_core_m; }
    Elements share_n() const { return mixed() ? real_single_core_n : single_core_n; }

    Count a_buffers() const { return depth_a1 == 2 * step_m * step_ka ? 2 : 1; }
    Count b_buffers() const { return depth_b1 == 2 * step_n * step_kb ? 2 : 1; }

    auto operator<=>(const Tiling&) const = default;
};

/// How many shares that grid has.
Count grid_shares(const Problem& problem, const Tiling& tiling);

enum class TilingPath : std::uint8_t { basic, bank, generic, pp };

struct TilingChoice {
    Tiling tiling;
    TilingPath path = TilingPath::basic;
    std::string reason;   ///< which rule decided, in a sentence
    bool vendors = true;  ///< false if the user changed it, or if the vendor's choice is unpublished and this is ours
};

std::string_view name_of(TilingPath path);

/// Throws InputError.
Kernel parse_kernel(std::string_view name);

using TilingMember = std::int64_t Tiling::*;

/// Which kernels read a field. A derived one follows from the others, so a user cannot set it.
enum class ReadBy : std::uint8_t { derived, all, library_loop, regions, grid, bands, mixed, mixed_grid };

/// Well above any legal field, and low enough for products of fields to fit 64 bits.
constexpr Count largest_field = 1 << 25;
constexpr Count largest_l1_field = 1 << 13;

struct TilingField {
    std::string_view name;
    TilingMember member;
    ReadBy read_by = ReadBy::derived;
    Count lowest = 1;  ///< that a user may give
    Count highest = largest_field;

    bool derived() const { return read_by == ReadBy::derived; }
    bool is_read_by(Kernel kernel) const;
};

/// Every numeric field.
std::span<const TilingField> tiling_fields();

}  // namespace cubesim
