// Which kernel takes a problem, on how many cores. The rules follow csrc/moe/dequant_swiglu_quant in vllm-ascend.
#pragma once

#include "kernels/dequant_swiglu/problem.hpp"
#include "kernels/toolkit/quantizer/tile_choices.hpp"

namespace cubesim::dequant_swiglu {

enum class Variant : std::uint8_t { by_expert, batched, plain };

struct Tiling {
    Variant variant = Variant::plain;
    Count key = 0;  ///< the vendor's number for the kernel
    Count cores = 0;
    Elements rows_per_pass = 1;
    Bytes workspace_bytes = 0;
    std::string_view reason;
};

/// Of a row of the `plain` kernel in UB, where it fills whole blocks even as int8.
inline Elements padded_width(const Problem& problem) { return round_up(problem.width(), data_block_bytes); }

/// x must not be empty. Throws NotModelled for the vendor's other kernels.
Tiling choose_tiling(const Problem& problem, const Soc& soc, quantizer::TileChoices& choices);

}  // namespace cubesim::dequant_swiglu
