#pragma once

#include "kernels/quant_matmul/tilers/basic/basic.hpp"

namespace cubesim {

/// A few rows against NZ weights: one block row, with n shared out between the cores.
inline bool is_nz_decode(const TilerCase& problem) {
    return problem.m <= 64 && problem.plain_nz() && problem.k % 128 == 0;
}

inline Elements columns_per_core(const TilerCase& problem) {
    return round_up(ceil_div(problem.n, problem.cores), block_bytes);
}

constexpr Elements narrowest_decode_block = 64;
constexpr Elements usual_decode_block = 256;
constexpr Elements widest_cube_block = 512;
inline Elements widest_decode_block(const TilerCase& problem) {
    return problem.int32_bias() ? bias_table_columns : widest_cube_block;
}

BlockSize choose_basic_block(const TilerCase& problem);

}  // namespace cubesim
