// Whether the basic tiler takes a problem. The first rule that applies decides.
// Follows op_host/op_tiling/quant_batch_matmul_v3_basic_tiling.cpp of the vendor's ops-nn.
#include <algorithm>

#include "kernels/quant_matmul/tilers/basic/basic.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"

namespace cubesim {
namespace {

constexpr Bytes small_x1_bytes = 96 * kib;
constexpr double share_of_l2_for_tensors = 0.8;
constexpr Bytes panel_too_big_for_l1 = 448 * kib;
constexpr Bytes panel_reuse_worth_keeping = 160 * kib;

bool is_deep_decode(const TilerCase& problem) {
    return problem.family_known && problem.m <= 16 && problem.k >= 13000 && problem.k <= 18944 && problem.n >= 1500 &&
           is_float(problem.out_dtype);
}

bool decode_fills_one_round(const TilerCase& problem) {
    const Elements share = columns_per_core(problem);
    return is_nz_decode(problem) && share >= narrowest_decode_block && share <= widest_decode_block(problem);
}

bool decode_rounds_are_even(const TilerCase& problem) {
    const Bytes x1_bytes = problem.m * problem.k;
    const Count blocks = ceil_div(problem.n, usual_decode_block);
    if (!is_nz_decode(problem) || problem.m > 16 || x1_bytes >= small_x1_bytes || blocks <= problem.cores) return false;
    const Count last_round = blocks % problem.cores;
    const bool x1_is_cheap_to_reload =
        problem.n >= 8 * problem.k && ceil_div(blocks, problem.cores) * x1_bytes <= small_x1_bytes;
    return last_round == 0 || last_round >= problem.cores / 2 || x1_is_cheap_to_reload;
}

/// The generic kernels can keep the smaller operand in L1, which the basic ones never do.
Eligibility weigh_l1_reuse(const TilerCase& problem) {
    const bool x1_smaller = problem.m <= problem.n;
    const auto [shorter, longer] = std::minmax(problem.m, problem.n);
    const Bytes panel = round_up(problem.k, int8_depth) * (shorter < 512 ? 128 : round_up(shorter, fractal_rows));
    if (panel > panel_too_big_for_l1) return {true, 11, "the smaller operand cannot stay in L1"};
    const bool longer_is_contiguous = x1_smaller ? !problem.transpose_x2 : problem.transpose_x1;
    const Count passes = ceil_div(longer, problem.cores * (longer_is_contiguous ? 128 : 64));
    if ((passes - 1) * panel > panel_reuse_worth_keeping)
        return {false, 12, "the smaller operand can be reused from L1"};
    if ((x1_smaller ? problem.x1_contiguous_axis() : problem.x2_contiguous_axis()) % 128 == 0) {
        return {true, 13, "the rows of the smaller operand are multiples of 128 bytes"};
    }
    return {false, 13, "the rows of the smaller operand are not multiples of 128 bytes"};
}

}  // namespace

Eligibility basic_eligibility(const TilerCase& problem) {
    const auto [shorter, longer] = std::minmax(problem.m, problem.n);
    const bool fits_l2 = problem.footprint(problem.m, problem.n) <= share_of_l2_for_tensors * basic_l2_bytes(problem);

    if (problem.is_int4()) return {true, 0, "the operands are int4"};
    if (on_token_list(problem)) return {false, 1, "the shape is on the vendor's Token list"};
    if (problem.x1_format == Format::nz) return {false, 1, "the API converts x1 to NZ"};
    if (problem.cores != 20 && problem.cores != 24) return {true, 2, "the chip has neither 20 nor 24 cores"};
    if (problem.batches() > 1) return {false, 3, "there is more than one batch"};
    if (on_limit_list(problem)) return {false, 3, "the shape is on the vendor's Limit list"};
    if (shorter <= 512 && longer <= 1024) return {false, 4, "the output is small"};
    // Rule 5 admits the vendor's Basic list, of which no member is known.
    if (problem.mixed() && problem.m <= 256 && !is_deep_decode(problem)) {
        return {false, 6, "m is at most 256 and vector cores dequantise"};
    }
    if (is_deep_decode(problem)) return {true, 7, "m is at most 16 and k is from 13000 to 18944"};
    if (decode_fills_one_round(problem)) return {true, 8, "each core gets one block of a decode shape"};
    if (decode_rounds_are_even(problem)) return {true, 9, "256-wide blocks of a decode shape keep the cores busy"};
    if (problem.k < 1024 && fits_l2) return {false, 10, "k is below 1024 and the tensors fit L2"};
    if (shorter <= 256) return {false, 10, "m or n is at most 256"};
    return weigh_l1_reuse(problem);
}

}  // namespace cubesim
