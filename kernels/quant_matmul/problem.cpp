#include "kernels/quant_matmul/problem.hpp"

#include <algorithm>

namespace cubesim {
namespace {

MatrixShape stored_shape(const Shape& batch, Elements rows, Elements columns, bool transposed, DType dtype) {
    return {element_count(batch), transposed ? columns : rows, bytes_for(transposed ? rows : columns, dtype)};
}

bool wants_nz_x1(const Problem& problem, const Soc& soc) {
    if (soc.is_310p()) return takes_pp_kernel(problem);
    // The API singles out one layer, on the 20-core A2 parts.
    const bool plain_2d =
        problem.x1_batch.empty() && problem.x2_batch.empty() && !problem.transpose_x1 && !problem.transpose_x2;
    return soc.cube_cores == 20 && soc.product == "Atlas A2" && plain_2d && problem.x2_format == Format::nz &&
           !problem.is_int4() && problem.out_dtype != DType::int8 && problem.k == 3696 && problem.n == 8192 &&
           problem.m > 128 && problem.m <= 512;
}

}  // namespace

Shape broadcast_batches(const Shape& x1_batch, const Shape& x2_batch) {
    const bool x1_longer = x1_batch.size() >= x2_batch.size();
    Shape out = x1_longer ? x1_batch : x2_batch;
    const Shape& shorter = x1_longer ? x2_batch : x1_batch;
    std::transform(shorter.rbegin(), shorter.rend(), out.rbegin(), out.rbegin(), std::ranges::max);
    return out;
}

MatrixShape Problem::x1_shape() const { return stored_shape(x1_batch, m, k, transpose_x1, operands); }
MatrixShape Problem::x2_shape() const { return stored_shape(x2_batch, k, n, transpose_x2, operands); }

Count broadcast_index(const Shape& operand, const Shape& out, Count index) {
    Count result = 0;
    Count stride = 1;
    for (auto own = operand.rbegin(), full = out.rbegin(); own != operand.rend(); ++own, ++full) {
        result += index % *full % *own * stride;
        stride *= *own;
        index /= *full;
    }
    return result;
}

bool takes_pp_kernel(const Problem& problem) {
    return problem.per_token || (problem.m / problem.folded_batches >= 1024 && problem.bias_dtype && problem.k != 1);
}

Problem as_launched(const Problem& problem, const Soc& soc) {
    Problem launched = problem;
    if (soc.is_310p()) {  // its loads cannot transpose int8, and it has no ND2NZ
        launched.transpose_x1 = false;
        launched.transpose_x2 = true;
        launched.x2_format = Format::nz;
    }
    if (wants_nz_x1(problem, soc)) launched.x1_format = Format::nz;
    if (problem.x2_batch.empty() && !problem.transpose_x1 && !problem.per_token && !problem.batched_bias) {
        launched.folded_batches = element_count(problem.x1_batch);
        launched.m *= launched.folded_batches;
        launched.x1_batch.clear();
    }
    return launched;
}

}  // namespace cubesim
