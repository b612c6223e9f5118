// Follows the host code of csrc/gmm/grouped_matmul_swiglu_quant* in vllm-ascend 182b75ea84.
#include <algorithm>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"

namespace cubesim::grouped_swiglu {
namespace {

/// The tiler reckons with two of each buffer, though the kernel uses one.
Elements vendors_rows_per_pass(const GroupedProblem& problem, const Soc& soc) {
    constexpr Bytes reserved = 256;
    const Bytes room = soc.ub_bytes - reserved;
    const Elements n = problem.n;
    return problem.has_tensor_lists ? (room - 288 - 4 * n) / (12 * n + 8) : (room - 64 - 10 * n) / (9 * n + 8);
}

/// The build for lists overlaps its chunks only in the prefill of two models.
bool overlaps_chunks(const GroupedProblem& problem) {
    const bool is_listed_layer = (problem.k == 2048 && problem.n == 1536) || (problem.k == 4096 && problem.n == 3072);
    return !problem.has_tensor_lists || (is_listed_layer && problem.experts == 128 && problem.m >= 16384);
}

}  // namespace

/// The kernel has one tiling, which is compiled in.
GroupedTiling tile_product(const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    GroupedTiling tiling{.variant = {.vector_cores = 2, .is_fixed = true},
                         .used_cores = soc.cube_cores,
                         .step_ka = 4,
                         .step_kb = 4,
                         .goes_row_by_row = true};
    tiling.task_width = tiling.base_n * (problem.has_tensor_lists ? 2 : 1);
    retile_product(tiling, problem, soc, choices);
    return tiling;
}

Chunking tile_rows(const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    Chunking chunking{.overlaps = overlaps_chunks(problem)};
    const Bytes chunk_bytes = (chunking.overlaps ? 32 : 128) * mib;
    const Elements usual_chunk = chunk_bytes / (sum_bytes * problem.n);
    chunking.chunk_rows = choices.choose("chunk_rows", usual_chunk, std::max(usual_chunk, problem.m), fractal_rows);
    chunking.is_chunked = problem.m > 2 * chunking.chunk_rows;

    const Elements usual_pass = vendors_rows_per_pass(problem, soc);
    if (usual_pass < 1) throw InputError("a UB of {} bytes cannot hold a row of {} sums", soc.ub_bytes, problem.n);
    Elements max_pass = usual_pass;
    while (ub_bytes(problem, max_pass + 1) <= soc.ub_bytes) ++max_pass;
    chunking.rows_per_pass = choices.choose("rows_per_pass", usual_pass, max_pass);
    return chunking;
}

Bytes ub_bytes(const GroupedProblem& problem, Elements rows_per_pass) {
    const Bytes row = float_bytes * problem.n;
    const Bytes each_row = row + round_up(problem.n / 2, data_block_bytes);
    return rows_per_pass * each_row + round_up(rows_per_pass * float_bytes, data_block_bytes) + row + row / 2 +
           data_block_bytes;
}

}  // namespace cubesim::grouped_swiglu
