// Which part of x each core takes, and how much of it at a time. The rules follow ascend_quant_v2_tiling.cpp in
// hicann/ops-nn, and are stretched to the calls that its rules for 16-bit input do not cover.
#pragma once

#include "kernels/static_quant/problem.hpp"
#include "kernels/toolkit/quantizer/tile_choices.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim::static_quant {

using quantizer::TileChoices;

inline constexpr std::string_view columns_per_pass = "columns_per_pass";

enum class Split : std::uint8_t { rows, columns, both };

struct Tiling {
    Elements rows = 0;  ///< with one scale, all of x counts as one row
    Elements columns = 0;
    Split split = Split::rows;
    Count launched_cores = 0;  ///< the vendor launches all, and the spare ones leave at once
    Count busy_cores = 0;
    Elements rows_per_core = 0;
    Elements columns_per_core = 0;
    Elements rows_per_pass = 1;
    Elements columns_per_pass = 0;  ///< the width of a strip, and of its rows in UB

    /// Both are empty for a core that is not busy.
    Span rows_of_core(Count core) const;
    Span columns_of_core(Count core) const;
};

/// AscendQuantV2 takes a single scale into a register. Our schedule for Quantize has to spread it over a vector.
inline bool scales_from_registers(const Problem& problem) { return problem.has_one_scale() && !problem.divides; }

/// x must not be empty.
Tiling choose_tiling(const Problem& problem, const Soc& soc, TileChoices& choices);

/// Whether the vendor's own rules cover the problem.
bool has_vendor_tiling(const Problem& problem);

}  // namespace cubesim::static_quant
