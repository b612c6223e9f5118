// The vendor's `basic` tiler for A2/A3: the output is cut into blocks, and each block runs the whole of k.
#pragma once

#include <string_view>

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// This tiler takes the 910B4's 96 MiB of L2 for 168 MiB, except with int4.
inline Bytes basic_l2_bytes(const TilerCase& problem) {
    return problem.soc.l2_bytes == 96 * mib && !problem.is_int4() ? 168 * mib : problem.soc.l2_bytes;
}

struct Eligibility {
    bool eligible = false;
    int rule = 0;  ///< numbered as in docs/reference/tiling.md
    std::string_view because;
};

Eligibility basic_eligibility(const TilerCase& problem);

Tiling basic_tiling(const TilerCase& problem);

struct BlockSize {
    Elements m = 0;
    Elements n = 0;

    bool operator==(const BlockSize&) const = default;
};

/// The tiler's answer had its search chosen `block`.
Tiling basic_tiling(const TilerCase& problem, BlockSize block);

/// The deepest MMAD, a power of two, whose operands fit one half of L0A and L0B.
Elements basic_block_depth(BlockSize block, DType operands);

/// Sets the L1 steps and depths that the tiler gives to the base block and db_l0c of `tiling`.
void set_basic_l1_steps(const TilerCase& problem, Tiling& tiling);

/// A few rows against NZ weights: one block row, with n shared out between the cores.
inline bool is_nz_decode(const TilerCase& problem) {
    return problem.m <= 64 && problem.plain_nz() && problem.k % 128 == 0;
}

inline Elements columns_per_core(const TilerCase& problem) {
    return round_up(ceil_div(problem.n, problem.cores), data_block_bytes);
}

constexpr Elements narrowest_decode_block = 64;
constexpr Elements usual_decode_block = 256;
constexpr Elements widest_cube_block = 512;
inline Elements widest_decode_block(const TilerCase& problem) {
    return problem.int32_bias() ? bias_table_columns : widest_cube_block;
}

BlockSize choose_basic_block(const TilerCase& problem);

}  // namespace cubesim
