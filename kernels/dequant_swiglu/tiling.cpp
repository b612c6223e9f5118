#include "kernels/dequant_swiglu/tiling.hpp"

#include <algorithm>

#include "kernels/limits.hpp"

namespace cubesim::dequant_swiglu {
namespace {

using quantizer::TileChoices;

/// The tiler asks for this much, and the batched kernels use none of it.
constexpr Bytes token_workspace_bytes = 32;

Elements batched_rows_per_pass(const Problem& problem, const Soc& soc) {
    const Elements width = problem.width();
    if (!problem.clamping && (width == 1024 || width == 2048)) return 8192 / width;  // whatever the rows

    // The scales take three floats for each column. A row takes six, and the output, and in mode 1 a spare buffer.
    constexpr Bytes reserved_ub = 1312;
    const Bytes row_bytes = (problem.clamping ? 30 : 25) * width + 100;
    return std::clamp<Elements>((soc.ub_bytes - reserved_ub - 12 * width) / row_bytes, 1, problem.x.rows());
}

Tiling batched_tiling(const Problem& problem, const Soc& soc, TileChoices& choices) {
    constexpr Count fewest_experts = 32;
    constexpr Elements max_expert_rows = 16;
    constexpr Count max_batched_cores = 36;
    const Elements rows = problem.x.rows();
    const Elements per_pass = choices.choose(quantizer::rows_per_pass, batched_rows_per_pass(problem, soc), rows);
    if (problem.groups >= fewest_experts && rows / problem.groups <= max_expert_rows) {
        return {Variant::by_expert,
                110'000'000,
                std::min(soc.vector_cores, rows),
                per_pass,
                token_workspace_bytes,
                "32 or more groups have room for at most 16 rows each, so a core takes whole groups"};
    }
    return {
        Variant::batched,
        problem.groups > 0 ? 100'000'000 : 200'000'000,
        std::min({ceil_div(rows, per_pass), max_batched_cores, soc.vector_cores}),
        per_pass,
        token_workspace_bytes,
        problem.groups > 0 ? "each group is shared among the cores, from the first on" : "only this kernel has mode 1"};
}

Tiling plain_tiling(const Problem& problem, const Soc& soc, TileChoices& choices) {
    constexpr Elements narrow_width = 1536;
    constexpr Elements few_rows = 128;
    constexpr Count max_cores_for_little = 12;
    constexpr Elements pass_capacity = 7840;
    constexpr Elements max_int32_width = 4352;
    const Elements rows = problem.x.rows();
    const Elements width = problem.width();
    const Elements max_width = problem.dequantizes() ? max_int32_width : pass_capacity;
    require_modelled(width <= max_width, "the kernel for {} rows of more than {} columns", name_of(problem.x.dtype),
                     2 * max_width);
    require_modelled(!problem.dequantizes() || width % floats_per_block != 0 || width > narrow_width,
                     "the kernel for short int32 rows in mode 0 without groups (tiling key 30013)");

    Tiling tiling{.cores = std::min(soc.vector_cores, rows),
                  .workspace_bytes = soc.system_workspace_bytes,
                  .reason = "there are no groups, so the rows are shared evenly"};
    tiling.key = problem.dequantizes() ? 30006 : problem.x.dtype == DType::float16 ? 30010 : 30012;
    if (width < narrow_width && rows < few_rows) tiling.cores = std::min(tiling.cores, max_cores_for_little);
    const Elements fitting = problem.dequantizes() ? 1 : pass_capacity / padded_width(problem);
    tiling.rows_per_pass = choices.choose(quantizer::rows_per_pass, std::min(fitting, ceil_div(rows, soc.vector_cores)),
                                          std::min(fitting, rows));
    return tiling;
}

}  // namespace

Tiling choose_tiling(const Problem& problem, const Soc& soc, TileChoices& choices) {
    require_modelled(problem.x.columns() != 64, "the kernel for rows of 64 columns");
    Tiling tiling = problem.is_batched() ? batched_tiling(problem, soc, choices) : plain_tiling(problem, soc, choices);
    tiling.cores = choices.choose(quantizer::used_cores, tiling.cores, std::min(soc.vector_cores, problem.x.rows()));
    return tiling;
}

}  // namespace cubesim::dequant_swiglu
