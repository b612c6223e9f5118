#include "kernels/grouped_matmul/grouped_plan.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim {

namespace gm = grouped_matmul;

GroupedPlan::GroupedPlan(const Platform& platform, const Call& call, const Overrides& overrides)
    : ExpertsPlan(grouped_matmul_operator(), platform.soc, validate_grouped(call, platform.soc), call),
      k_stagger(!platform.options.is_on(gm::no_k_stagger)) {
    if (!problem.is_empty()) {
        TileChoices choices(grouped_matmul_operator(), overrides);
        tiling = tile_grouped(problem, soc, choices);
        workspace_bytes = soc.system_workspace_bytes + tiling.hand_off_bytes();
    }
    describe_uses(call);
    note_oddities(call);
    if (!problem.dequantises() && (call.tensors[gm::x2_scale] || call.tensors[gm::x1_scale]))
        warnings.emplace_back("the output is int32, so the scales are ignored");
}

void GroupedPlan::describe_uses(const Call& call) {
    const auto add = [&](const TensorSlot& slot) -> TensorUse& { return add_use(call, slot); };
    if (!problem.is_empty()) {
        add(gm::x1).used_rows = list.rows();
        TensorUse& weight = add(gm::x2);
        weight.shape = problem.x2_dimensions();
        weight.format = problem.x2_format;
        if (problem.transpose_x2 != call.attributes.is_on(gm::transpose_x2)) weight.axes = {0, 2, 1};
        if (problem.has_bias) add(gm::bias);
        if (problem.dequantises()) add(gm::x2_scale);
        if (call.tensors[gm::group_list]) add_list_use(call);
        if (problem.per_token) add(gm::x1_scale).used_rows = list.rows();
    }
    add(gm::out).used_rows = list.rows();
}

Summary GroupedPlan::summary() const {
    Summary summary = product_summary();
    for (const auto& [applies, trait] : {std::pair{problem.transpose_x2, "x2 transposed"},
                                         {problem.x2_format == Format::nd, "ND weight"},
                                         {problem.per_token, "per-token"},
                                         {problem.has_bias, "int32 bias"}}) {
        if (applies) summary.title += fmt::format(", {}", trait);
    }
    summary.title += fmt::format(", {} out", name_of(problem.out_dtype));
    if (problem.experts == 1 && !tiling.is_changed)
        summary.reason = "the rule for several experts; the vendor's own for a single one is not modelled";
    summary.vendors = problem.experts != 1 && !tiling.is_changed;
    summary.tiling.set("slice_rows", tiling.slice_rows);
    summary.tiling.set("workspace_bytes", workspace_bytes);
    return summary;
}

Values GroupedPlan::fields() const {
    Values values = ExpertsPlan::fields();
    values.set(gm::transpose_x2, problem.transpose_x2).set(gm::x2_format, problem.x2_format);
    values.set(gm::out_dtype, problem.out_dtype).set(gm::per_token, problem.per_token);
    if (problem.dequantises()) values.set(gm::x2_scale_dtype, problem.scale_dtype());
    if (problem.has_bias) values.set(gm::bias_dtype, DType::int32);
    if (problem.hint > 0) values.set(gm::tuning_config, Shape{problem.hint});
    return values;
}

/// The kernel switches its cores to infinities and NaNs, whatever the stream's mode.
void GroupedPlan::compute(const Tensors& tensors, const ValueOptions& options) const {
    if (problem.is_empty()) return;
    ValueOptions kernels_own = options;
    kernels_own.overflow = OverflowMode::inf_nan;
    Plan::compute(tensors, kernels_own);
}

Tensors GroupedPlan::random_inputs(std::uint64_t seed) const {
    if (problem.is_empty()) return {};
    RandomTensors random(*this, seed);
    return random_operands(random, typical_output);
}

std::string GroupedPlan::source_of_nan(const Tensors& inputs, Elements index) const {
    const Elements row = index / problem.n;
    const Elements column = index % problem.n;
    const Count expert = list.expert_of(row);
    if (const float token = problem.per_token ? inputs[gm::x1_scale].as_float(row) : 1; !std::isfinite(token))
        return fmt::format("perTokenScale[{}] = {}", row, token);
    const float scale = inputs[gm::x2_scale].as_float(expert * problem.n + column);
    return std::isfinite(scale) ? "" : fmt::format("scale[{}, {}] = {}", expert, column, scale);
}

AccuracyClass GroupedPlan::accuracy_class() const { return is_decode() ? gm::decode_accuracy : gm::prefill_accuracy; }

std::vector<std::string> GroupedPlan::unmeasured(Bytes /*read_from_dram*/) const {
    std::vector<std::string> phrases;
    if (problem.x2_format == Format::nd || problem.transpose_x2)
        phrases.emplace_back("a grouped matmul whose weight is ND or transposed");
    if (!tiling.variant.is_fixed || tiling.variant.vector_cores == 2)
        phrases.push_back(fmt::format("the grouped matmul's {} kernel", tiling.variant.name));
    if (problem.experts == 1) phrases.emplace_back("a single expert, which the vendor may tile in another way");
    return phrases;
}

}  // namespace cubesim
