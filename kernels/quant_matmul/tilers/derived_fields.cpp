// Follows op_host/op_tiling/quant_batch_matmul_v3_tiling.cpp of the vendor's ops-nn.
#include "kernels/quant_matmul/tilers/derived_fields.hpp"

#include <algorithm>

namespace cubesim {
namespace {

constexpr Bytes pp_workspace = 24 * mib;

// The vendor's allowances in UB, for each element of a slice unless they say otherwise.
constexpr Bytes queue_bytes = 2 * sum_bytes + 2 * size_of(DType::float16);  // two buffers in, and two out
constexpr Bytes dequantiser_scratch = 8;
constexpr Bytes token_bytes_per_row =
    float_bytes + data_block_bytes;  // a token's scale, and the block that it is spread to
constexpr Bytes token_slack = 56;

Elements last_piece(Elements total, Elements piece) { return (total - 1) % piece + 1; }

Bytes kernel_workspace(const Tiling& tiling) {
    if (!tiling.mixed()) return 0;
    if (tiling.walks(Walk::regions)) return 2 * sum_bytes * tiling.base_m * tiling.base_n * tiling.used_cores;
    if (tiling.variant().sums_go != SumsGo::row_of_slots) return vendors_pass_bytes(tiling) * tiling.used_cores;
    return sum_bytes * std::max(tiling.single_core_m, tiling.base_m) *
           round_up(tiling.real_single_core_n, tiling.base_n) * tiling.used_cores;
}

Bytes workspace(const TilerCase& problem, const Tiling& tiling) {
    if (tiling.kernel == Kernel::v200_pp) return pp_workspace;
    const Bytes barrier = tiling.kernel == Kernel::v200_general_clean ? data_block_bytes * problem.cores : 0;
    return problem.soc.system_workspace_bytes + barrier + kernel_workspace(tiling);
}

}  // namespace

UbBudget ub_budget(const TilerCase& problem, const Tiling& tiling) {
    const Elements columns = tiling.base_n;
    const Bytes bias = problem.float_bias() ? columns * (2 * size_of(*problem.bias_dtype) + float_bytes) : 0;
    if (tiling.variant().scale_order == ScaleOrder::scales_first) {
        const Bytes scale_matrix = tiling.base_m * (token_bytes_per_row + float_bytes * columns);
        return {scale_matrix + (problem.per_channel ? 2 * float_bytes * columns : 0) + bias,
                (queue_bytes + float_bytes) * columns};
    }
    Bytes per_element = queue_bytes + dequantiser_scratch;
    if (problem.per_channel) per_element += 2 * size_of(problem.x2_scale_dtype);
    if (problem.per_token || problem.float_bias()) per_element += float_bytes;
    if (problem.per_token) per_element += float_bytes;
    if (problem.float_bias()) per_element += float_bytes;
    if (!problem.per_token) return {bias, columns * per_element};
    return {bias + data_block_bytes * tiling.base_m + token_slack, columns * per_element + 2 * float_bytes};
}

Bytes vendors_pass_bytes(const Tiling& tiling) {
    return sum_bytes * std::max(tiling.single_core_m, tiling.base_m) * std::max(tiling.single_core_n, tiling.base_n);
}

Bytes filled_pass_bytes(const Tiling& tiling) {
    const Count slots = ceil_div(tiling.single_core_m, tiling.base_m) * ceil_div(tiling.single_core_n, tiling.base_n);
    const Elements in_last =
        last_piece(tiling.single_core_m, tiling.base_m) * last_piece(tiling.single_core_n, tiling.base_n);
    return sum_bytes * ((slots - 1) * tiling.base_m * tiling.base_n + in_last);
}

void set_derived_fields(const TilerCase& problem, Tiling& tiling) {
    tiling.tiling_key = (problem.transpose_x2 ? 1 : 0) + (problem.transpose_x1 ? 2 : 0) + tiling.variant().key;
    if (tiling.workspace_bytes == 0) tiling.workspace_bytes = workspace(problem, tiling);
    if (!tiling.mixed()) return;
    if (tiling.ub_calc_m == 0) {
        const auto [fixed, per_row] = ub_budget(problem, tiling);
        tiling.ub_calc_m = std::min({tiling.base_m, problem.m, (problem.soc.ub_bytes - fixed) / per_row});
    }
    tiling.ub_calc_n = tiling.base_n;
    tiling.need_ub_buffer = tiling.variant().scale_order == ScaleOrder::scales_first
                                ? 0
                                : dequantiser_scratch * tiling.ub_calc_m * tiling.base_n;
}

bool has_narrow_blocks(const Problem& problem, const Tiling& tiling) {
    const Elements narrowest = std::min(last_piece(tiling.single_core_n, tiling.base_n),
                                        last_piece(last_piece(problem.n, tiling.single_core_n), tiling.base_n));
    return narrowest * size_of(problem.out_dtype) < data_block_bytes;
}

}  // namespace cubesim
