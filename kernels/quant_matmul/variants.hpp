// The variants of the vendor's kernel, a row each. docs/reference/schedule.md explains the columns.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/quantities.hpp"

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

/// How blocks are shared between cores. The vendor's "basic" kernels walk regions, and its "pp" kernels bands.
enum class Walk : std::uint8_t { regions, grid, bands };

/// Where the sums go from L0C: to the output, or by one of the toolkit's hand-offs to vector cores.
enum class SumsGo : std::uint8_t { to_output, added_to_output, two_slots, mailbox, row_of_slots, whole_pass };

/// Per-token results round differently as (sum x channel scale) x token scale and as sum x (token x channel scale).
enum class ScaleOrder : std::uint8_t { sums_first, scales_first };

struct Variant {
    Kernel kernel;
    std::string_view name;
    Count key;  ///< the vendor's tiling key without transposes: 4 x template + 16 x per-token + 32 x option
    Walk walk;
    SumsGo sums_go;
    Count vector_cores = 0;  ///< for each cube core
    ScaleOrder scale_order = ScaleOrder::sums_first;
    bool unit_flag = false;
    bool clears_output = false;

    /// Cube and vector cores work together.
    constexpr bool mixed() const { return vector_cores > 0; }
    /// It is one of the 310P's.
    constexpr bool is_v200() const { return kernel >= Kernel::v200_general; }
    /// Every pass is one block, and the buffers are drained only at the end of the kernel.
    constexpr bool passes_are_blocks() const { return walk != Walk::grid || sums_go == SumsGo::row_of_slots; }
};

inline constexpr std::array variants = [] {
    using enum Kernel;
    using enum Walk;
    using enum SumsGo;
    using enum ScaleOrder;
    // clang-format off
    return std::to_array<Variant>({
        // kernel             name                   key walk     sums go          vectors, scales  unit flag, clears
        {cube_general,        "cube_general",         0, grid,    to_output,       0, sums_first,   true,  false},
        {cube_basic,          "cube_basic",           4, regions, to_output,       0, sums_first,   true,  false},
        {cube_split_k,        "cube_split_k",        32, grid,    added_to_output, 0, sums_first,   false, true},
        {bf16_general,        "bf16_general",         0, grid,    mailbox,         1, sums_first,   false, false},
        {bf16_basic,          "bf16_basic",           4, regions, two_slots,       1, sums_first,   false, false},
        {bf16_opt,            "bf16_opt",             8, grid,    whole_pass,      1, sums_first,   false, false},
        {pertoken_general,    "pertoken_general",    16, grid,    mailbox,         1, sums_first,   false, false},
        {pertoken_basic,      "pertoken_basic",      20, regions, two_slots,       1, sums_first,   false, false},
        {pertoken_basic_1to2, "pertoken_basic_1to2", 84, regions, two_slots,       2, sums_first,   false, false},
        {pertoken_opt,        "pertoken_opt",        24, grid,    row_of_slots,    1, scales_first, false, false},
        {v200_general,        "v200_general",         0, grid,    to_output,       0, sums_first,   false, false},
        {v200_general_clean,  "v200_general_clean",  32, grid,    to_output,       0, sums_first,   false, true},
        {v200_pp,             "v200_pp",             12, bands,   to_output,       0, sums_first,   false, false},
        {v200_pp_pertoken,    "v200_pp_pertoken",    20, bands,   to_output,       0, sums_first,   false, false},
    });
    // clang-format on
}();

constexpr const Variant& variant_of(Kernel kernel) { return variants[static_cast<std::size_t>(kernel)]; }

static_assert(std::ranges::all_of(variants, [](const Variant& row) { return &variant_of(row.kernel) == &row; }));

constexpr std::string_view name_of(Kernel kernel) { return variant_of(kernel).name; }

}  // namespace cubesim
