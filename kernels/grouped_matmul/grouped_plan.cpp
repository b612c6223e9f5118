#include "kernels/grouped_matmul/grouped_plan.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim {

namespace gm = grouped_matmul;

GroupedPlan::GroupedPlan(const Platform& platform, const Call& call)
    : Plan(grouped_matmul_operator().name(), platform.soc),
      problem(validate_grouped(call, soc)),
      entries(call.attributes.find(gm::list_entries).value_or(Shape{})),
      k_stagger(!platform.options.is_on(gm::no_k_stagger)) {
    if (!problem.is_empty()) {
        tiling = tile_grouped(problem, soc);
        list = read_group_list(entries, problem);
        workspace_bytes = soc.system_workspace_bytes + tiling.hand_off_bytes();
    }
    describe_uses(call);
    if (!list.warning.empty()) mistakes.push_back(list.warning);
    if (problem.x2_format == Format::nz && call.tensors[gm::x2]->format == Format::nd) {
        mistakes.emplace_back(
            "weight was never converted to NZ, but WeightNz reads its bytes as NZ: the result is wrong unless you laid "
            "them out yourself; convert it, or call aclnnGroupedMatmulV5");
    }
    if (const Count length = call.tensors[gm::group_list]->shape.front(); length > problem.experts)
        warnings.push_back(fmt::format("groupList has {} entries for one expert, so only the first is read", length));
    if (!problem.dequantises() && (call.tensors[gm::x2_scale] || call.tensors[gm::x1_scale]))
        warnings.emplace_back("the output is int32, so the scales are ignored");
}

void GroupedPlan::describe_uses(const Call& call) {
    const auto add = [&](const TensorSlot& slot) -> TensorUse& {
        const TensorDescription& tensor = *call.tensors[slot];
        return uses.emplace_back(TensorUse{slot, tensor.shape, *tensor.dtype});
    };
    if (!problem.is_empty()) {
        add(gm::x1).used_rows = list.rows();
        TensorUse& weight = add(gm::x2);
        weight.shape = problem.x2_dimensions();
        weight.format = problem.x2_format;
        if (problem.transpose_x2 != call.attributes.is_on(gm::transpose_x2)) weight.axes = {0, 2, 1};
        if (problem.has_bias) add(gm::bias);
        if (problem.dequantises()) add(gm::x2_scale);
        TensorUse& list_use = add(gm::group_list);
        list_use.steers_program = true;
        list_use.used_rows = problem.experts;
        if (problem.per_token) add(gm::x1_scale).used_rows = list.rows();
    }
    add(gm::out).used_rows = list.rows();
}

std::string GroupedPlan::title() const {
    std::string text = fmt::format("m {}, k {}, n {}, ", problem.m, problem.k, problem.n);
    if (!entries.empty()) text += fmt::format("{} rows in {} of ", list.rows(), list.active_groups());
    text += fmt::format("{} experts", problem.experts);
    for (const auto& [applies, trait] : {std::pair{problem.transpose_x2, "x2 transposed"},
                                         {problem.x2_format == Format::nd, "ND weight"},
                                         {problem.per_token, "per-token"},
                                         {problem.has_bias, "int32 bias"}}) {
        if (applies) text += fmt::format(", {}", trait);
    }
    return fmt::format("{}, {} out", text, name_of(problem.out_dtype));
}

Summary GroupedPlan::summary() const {
    const Bytes l1 = (tiling.a_buffers * tiling.step_ka * tiling.base_m +
                      GroupedTiling::b_buffers * tiling.step_kb * tiling.base_n) *
                     tiling.base_k;
    const bool has_one_expert = problem.experts == 1;
    return {.title = title(),
            .kernel = tiling.variant.name,
            .cores = tiling.used_cores,
            .pieces = fmt::format("blocks of {} x {} x {} (m, n, k), in tasks {} wide", tiling.base_m, tiling.base_n,
                                  tiling.base_k, tiling.task_width),
            .path = "grouped",
            .reason = has_one_expert ? "the rule for several experts; the vendor's own for a single one is not modelled"
                                     : tiling.reason,
            .vendors = !has_one_expert,
            .tiling = {{"used_cores", tiling.used_cores},
                       {"base_m", tiling.base_m},
                       {"base_n", tiling.base_n},
                       {"base_k", tiling.base_k},
                       {"step_ka", tiling.step_ka},
                       {"step_kb", tiling.step_kb},
                       {"a_buffers", tiling.a_buffers},
                       {"task_width", tiling.task_width},
                       {"slice_rows", tiling.slice_rows},
                       {"workspace_bytes", workspace_bytes}},
            .buffers = {{"L1", l1 + (problem.has_bias ? tiling.base_n * sum_bytes : 0), soc.l1_bytes},
                        {"L0A", 2 * tiling.base_m * tiling.base_k, soc.l0a_bytes},
                        {"L0B", 2 * tiling.base_n * tiling.base_k, soc.l0b_bytes},
                        {"L0C", tiling.slot_bytes(), soc.l0c_bytes}},
            .macs = static_cast<double>(list.rows()) * problem.k * problem.n};
}

Values GroupedPlan::fields() const {
    Values values;
    values.set(gm::m, problem.m).set(gm::k, problem.k).set(gm::n, problem.n).set(gm::experts, problem.experts);
    values.set(gm::group_sizes, list.rows_by_expert(problem.experts));
    values.set(gm::group_list_type, static_cast<std::int64_t>(problem.list_type));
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

/// A decode step uses a few of hundreds of experts, and converting the others would take most of its time.
void GroupedPlan::convert_inputs_to_nz(Tensors& inputs) const {
    const Tensor plain = inputs[gm::x2];
    if (problem.is_empty() || plain.format == problem.x2_format) return;
    Tensor blocked = Tensor::allocate(plain.shape, DType::int8);
    blocked.format = Format::nz;
    const MatrixShape one{1, problem.x2_shape().rows, problem.x2_shape().row_bytes};
    const Bytes size = one.bytes(Format::nz);
    const Shape sizes = list.rows_by_expert(problem.experts);
    for (Count expert = 0; expert < problem.experts; ++expert) {
        if (sizes[expert] > 0)
            nd_to_nz(one, plain.bytes.subspan(expert * size, size), blocked.bytes.subspan(expert * size, size));
    }
    inputs.set(gm::plain_x2, plain);
    inputs.set(gm::x2, std::move(blocked));
}

Tensors GroupedPlan::random_inputs(std::uint64_t seed) const {
    if (problem.is_empty()) return {};
    const float typical_sum = typical_sum_of_products(problem.k);
    const float scale = typical_output / typical_sum;
    RandomTensors random(*this, seed);
    return {{gm::x1, random.uniform(gm::x1, 0, 0)},
            {gm::x2, random.uniform(gm::x2, 0, 0)},
            {gm::x2_scale, random.uniform(gm::x2_scale, scale / 2, scale)},
            {gm::x1_scale, random.uniform(gm::x1_scale, 0.5, 1.5)},
            {gm::bias, random.uniform(gm::bias, -typical_sum, typical_sum)},
            {gm::group_list, group_list_tensor(entries, use_of(gm::group_list)->shape)}};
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

AccuracyClass GroupedPlan::accuracy_class() const {
    constexpr Elements max_decode_rows = 32;
    return list.rows() <= max_decode_rows * list.active_groups() ? gm::decode_accuracy : gm::prefill_accuracy;
}

std::vector<std::string> GroupedPlan::unmeasured(Bytes /*read_from_dram*/) const {
    std::vector<std::string> phrases;
    if (problem.x2_format == Format::nd || problem.transpose_x2)
        phrases.emplace_back("a grouped matmul whose weight is ND or transposed");
    if (!tiling.variant.is_fixed || tiling.variant.vector_cores == 2)
        phrases.push_back(fmt::format("the grouped matmul's {} kernel", tiling.variant.name));
    if (problem.experts == 1) phrases.emplace_back("a single expert, which the vendor may tile in another way");
    return phrases;
}

Tensor group_list_tensor(const Shape& entries, const Shape& shape) {
    Tensor tensor = Tensor::allocate(shape, DType::int64);
    std::ranges::copy(std::as_bytes(std::span(entries)), tensor.bytes.begin());
    return tensor;
}

}  // namespace cubesim
