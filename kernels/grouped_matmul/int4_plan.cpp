#include "kernels/grouped_matmul/int4_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/grouped_matmul/int4_formula.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

constexpr Count norm_l1_depth = 8;

}  // namespace

/// Follows op_host/op_tiling/grouped_matmul_tiling.cpp of ops-transformer 9.1.0.
GroupedTiling tile_int4_grouped(const GroupedProblem& problem, const Soc& soc, TileChoices& choices) {
    const Elements average = problem.m / problem.experts;
    const bool has_few_rows = average < 32;
    const bool is_small = average <= 128 && problem.experts <= 4 && std::max(problem.k, problem.n) <= 8192;
    GroupedTiling tiling{.variant = is_small ? GroupedVariant{"a8w4_1to1", 1} : GroupedVariant{"a8w4", 2},
                         .used_cores = choices.choose("used_cores", soc.cube_cores, soc.cube_cores),
                         .base_m = has_few_rows ? 64 : 128,
                         .base_n = has_few_rows ? 512 : 256,
                         .base_k = std::min<Elements>(has_few_rows ? 128 : 256, problem.k),
                         .step_ka = 1,
                         .step_kb = 1,
                         .task_width = has_few_rows ? 512 : 256,
                         .reserved_slot_bytes = mib,
                         .goes_row_by_row = true,
                         .reason = has_few_rows
                                       ? "m allows fewer than 32 rows for each expert, so blocks are low and wide"
                                       : "m allows 32 rows or more for each expert"};
    const Elements max_slice_rows = has_few_rows ? 16 : 32;
    tiling.slice_rows = choices.choose("slice_rows", max_slice_rows, max_slice_rows);
    for (const auto& [field, value] : {std::pair{"base_m", tiling.base_m},
                                       {"base_n", tiling.base_n},
                                       {"base_k", tiling.base_k},
                                       {"step_ka", tiling.step_ka},
                                       {"step_kb", tiling.step_kb},
                                       {"a_buffers", tiling.a_buffers},
                                       {"task_width", tiling.task_width}})
        choices.keep(field, value);
    tiling.is_changed = choices.differ_from_vendors();
    return tiling;
}

/// If they do not all fit, two of the places become ordinary buffers.
Count head_steps(const GroupedProblem& problem, const GroupedTiling& tiling) {
    const Count steps = ceil_div(problem.k, tiling.base_k);
    return steps <= norm_l1_depth ? steps : norm_l1_depth - 2;
}

Int4GroupedPlan::Int4GroupedPlan(const Platform& platform, const GroupedProblem& validated, const Call& call,
                                 const Overrides& overrides)
    : ExpertsPlan(grouped_matmul_operator(), platform.soc, validated, call) {
    if (!problem.is_empty()) {
        TileChoices choices(grouped_matmul_operator(), overrides);
        tiling = tile_int4_grouped(problem, soc, choices);
        workspace_bytes = soc.system_workspace_bytes + tiling.hand_off_bytes();
        TensorUse& x = add_use(call, gm::x1);
        x.used_rows = list.rows();
        x.is_overwritten = true;
        uses.push_back({gm::x2, problem.x2_dimensions(), DType::int4, Format::nz});
        add_use(call, gm::bias);
        add_use(call, gm::x2_scale);
        add_list_use(call);
        add_use(call, gm::x1_scale).used_rows = list.rows();
    }
    add_use(call, gm::out).used_rows = list.rows();
    note_oddities(call);
}

Summary Int4GroupedPlan::summary() const {
    Summary summary = product_summary();
    summary.title += fmt::format(", int4 weight, {} out", name_of(problem.out_dtype));
    summary.vendors = !tiling.is_changed;
    summary.tiling.set("l1_depth", norm_l1_depth);
    summary.tiling.set("slice_rows", tiling.slice_rows);
    summary.tiling.set("workspace_bytes", workspace_bytes);
    summary.buffers.front().used =
        norm_l1_depth * bytes_for((tiling.base_m + tiling.base_n) * tiling.base_k, DType::int4);
    return summary;
}

Values Int4GroupedPlan::fields() const {
    Values values = ExpertsPlan::fields();
    values.set(gm::transpose_x2, false).set(gm::x2_format, Format::nz).set(gm::out_dtype, problem.out_dtype);
    values.set(gm::per_token, true).set(gm::bias_dtype, DType::float32);
    values.set(gm::x2_scale_dtype, problem.is_empty() ? DType::uint64 : use_of(gm::x2_scale)->dtype);
    return values;
}

/// As with int8, the kernel switches its cores to infinities and NaNs.
void Int4GroupedPlan::compute(const Tensors& tensors, const ValueOptions& options) const {
    ValueOptions kernels_own = options;
    kernels_own.overflow = OverflowMode::inf_nan;
    if (!problem.is_empty()) Plan::compute(tensors, kernels_own);
}

Tensors Int4GroupedPlan::random_inputs(std::uint64_t seed) const {
    if (problem.is_empty()) return {};
    RandomTensors random(*this, seed);
    return random_operands(random, typical_output);
}

std::vector<std::string> Int4GroupedPlan::input_warnings(const Tensors& inputs) const {
    return AssistedProduct(problem, list, inputs).doubts_about_assist();
}

std::vector<std::string> Int4GroupedPlan::unmeasured(Bytes /*read_from_dram*/) const {
    if (tiling.variant.vector_cores != 1) return {};
    return {fmt::format("the grouped matmul's {} kernel", tiling.variant.name)};
}

}  // namespace cubesim
