// Which kernel quantizes a problem, and which rows each core takes. The rules follow dynamic_quant_tiling.cpp and
// dynamic_quant_tiling_310P.cpp in hicann/ops-nn.
#pragma once

#include "kernels/dynamic_quant/problem.hpp"
#include "kernels/toolkit/quantizer/tile_choices.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim::dynamic_quant {

using quantizer::TileChoices;

enum class Variant : std::uint8_t {
    listed_width,
    multi_row,
    double_buffered,
    single_buffered,
    long_row,
    v200_whole,
    v200_ragged,
    v200_long_row,
};

/// The columns that the kernels for long rows take at a time.
constexpr Elements long_row_chunk = 10240;
constexpr Elements v200_chunk = 4096;

struct Tiling {
    Variant variant = Variant::multi_row;
    Count key = 0;  ///< the vendor's number for the kernel
    Count cores = 0;
    Elements rows_per_pass = 1;
    std::string_view reason;

    /// Consecutive rows, out of `rows`. A core of the 310P may have none.
    Span rows_of_core(Count core, Elements rows) const;
};

/// x must not be empty.
Tiling choose_tiling(const Problem& problem, const Platform& platform, TileChoices& choices);

}  // namespace cubesim::dynamic_quant
