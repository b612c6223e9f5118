// Follows the host code of csrc/gmm/grouped_matmul_swiglu_quant* in vllm-ascend 182b75ea84.
#include <algorithm>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"

namespace cubesim::grouped_swiglu {
namespace {

/// The most rows for which the buffers fit, or 0.
Elements rows_that_fit(const GroupedProblem& problem, Bytes room) {
    Elements rows = 0;
    while (ub_bytes(problem, rows + 1) <= room) ++rows;
    return rows;
}

/// The int8 tilers reckon with two of each buffer, though the kernels use one.
Elements vendors_rows_per_pass(const GroupedProblem& problem, const Soc& soc) {
    constexpr Bytes reserved = 256;
    const Bytes room = soc.ub_bytes - reserved;
    const Elements n = problem.n;
    if (problem.has_int4_weight()) return rows_that_fit(problem, room - data_block_bytes);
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
    tiling.base_k = elements_in(tiling.base_k, problem.x2_dtype);
    tiling.task_width = tiling.base_n * (problem.has_tensor_lists ? 2 : 1);
    retile_product(tiling, problem, soc, choices);
    return tiling;
}

Chunking tile_rows(const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    Chunking chunking{.overlaps = overlaps_chunks(problem)};
    const Bytes chunk_bytes = (chunking.overlaps ? 32 : 128) * mib;
    const Elements usual_chunk = chunk_bytes / workspace_row_bytes(problem);
    chunking.chunk_rows = choices.choose("chunk_rows", usual_chunk, std::max(usual_chunk, problem.m), fractal_rows);
    chunking.is_chunked = problem.has_int4_weight() || problem.m > 2 * chunking.chunk_rows;

    const Elements usual_pass = vendors_rows_per_pass(problem, soc);
    if (usual_pass < 1) throw InputError("a UB of {} bytes cannot hold a row of {} sums", soc.ub_bytes, problem.n);
    chunking.rows_per_pass = choices.choose("rows_per_pass", usual_pass, rows_that_fit(problem, soc.ub_bytes));
    return chunking;
}

Bytes ub_bytes(const GroupedProblem& problem, Elements rows_per_pass) {
    const Bytes row = float_bytes * problem.n;
    const Bytes each_row = row * (problem.has_int4_weight() ? 2 : 1) + round_up(problem.n / 2, data_block_bytes);
    return rows_per_pass * each_row + round_up(rows_per_pass * float_bytes, data_block_bytes) + row + row / 2 +
           data_block_bytes;
}

}  // namespace cubesim::grouped_swiglu
