#include "kernels/grouped_matmul/experts_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/grouped_matmul/int4_formula.hpp"
#include "kernels/grouped_matmul/operator.hpp"

namespace cubesim {

namespace gm = grouped_matmul;

ExpertsPlan::ExpertsPlan(const Operator& op, const Soc& chip, const GroupedProblem& validated, const Call& call)
    : Plan(op.name(), chip), problem(validated), entries(call.attributes.find(gm::list_entries).value_or(Shape{})) {
    if (!problem.is_empty()) list = read_group_list(entries, problem);
    if (!list.warning.empty()) mistakes.push_back(list.warning);
}

TensorUse& ExpertsPlan::add_use(const Call& call, const TensorSlot& slot) {
    const TensorDescription& tensor = *call.tensors[slot];
    return uses.emplace_back(TensorUse{slot, tensor.shape, *tensor.dtype});
}

void ExpertsPlan::add_list_use(const Call& call) {
    TensorUse& use = add_use(call, gm::group_list);
    use.steers_program = true;
    use.used_rows = std::min(problem.experts, use.shape.front());
}

std::optional<TensorView> ExpertsPlan::place(const TensorSlot& slot, Role role, std::vector<Region>& regions) const {
    const TensorUse* use = use_of(slot);
    if (use == nullptr) return std::nullopt;
    Shape shape = use->shape;
    shape.front() = use->used_rows.value_or(shape.front());
    const MatrixShape matrix{shape.size() == 3 ? shape.front() : 1, shape.size() == 1 ? 1 : rows_of(shape),
                             bytes_for(shape.back(), use->dtype)};
    regions.push_back({std::string(use->slot.api_name), role, matrix, use->format, use->dtype, shape});
    return TensorView::global(in_gm(regions.size() - 1), use->dtype, matrix, use->format,
                              slot.name == gm::x2.name && problem.transpose_x2);
}

void ExpertsPlan::note_oddities(const Call& call) {
    if (problem.x2_format == Format::nz && call.tensors[gm::x2]->format == Format::nd) {
        mistakes.emplace_back(
            "weight was never converted to NZ, but WeightNz reads its bytes as NZ: the result is wrong unless you laid "
            "them out yourself; convert it, or call aclnnGroupedMatmulV5");
    }
    const std::optional<TensorDescription>& given_list = call.tensors[gm::group_list];
    if (const Count length = given_list ? given_list->shape.front() : 0; length > problem.experts)
        warnings.push_back(fmt::format("groupList has {} entries for one expert, so only the first is read", length));
}

Leeway ExpertsPlan::leeway_after_groups(const OutputComparison& output) const {
    if (list.rows() == problem.m) return {};
    Tensor nearest = Tensor::allocate(output.ours.shape, output.ours.dtype);
    std::ranges::copy(output.dump.bytes, nearest.bytes.begin());
    std::ranges::copy(output.ours.bytes.first(use_of(output.slot)->used_bytes()), nearest.bytes.begin());
    return {
        {{output.slot, nearest}},
        fmt::format("the groups have {} rows in all, and the device does not write the rows after them", list.rows())};
}

bool ExpertsPlan::is_decode() const {
    constexpr Elements max_decode_rows = 32;
    return list.rows() <= max_decode_rows * list.active_groups();
}

Summary ExpertsPlan::product_summary() const {
    std::string title = fmt::format("m {}, k {}, n {}, ", problem.m, problem.k, problem.n);
    if (!entries.empty()) title += fmt::format("{} rows in {} of ", list.rows(), list.active_groups());
    title += fmt::format("{} experts{}", problem.experts, problem.has_tensor_lists ? ", a tensor for each" : "");
    return {.title = title,
            .kernel = tiling.variant.name,
            .cores = tiling.used_cores,
            .pieces = fmt::format("blocks of {} x {} x {} (m, n, k), in tasks {} wide", tiling.base_m, tiling.base_n,
                                  tiling.base_k, tiling.task_width),
            .path = "grouped",
            .reason = tiling.reason,
            .tiling = {{"used_cores", tiling.used_cores},
                       {"base_m", tiling.base_m},
                       {"base_n", tiling.base_n},
                       {"base_k", tiling.base_k},
                       {"step_ka", tiling.step_ka},
                       {"step_kb", tiling.step_kb},
                       {"a_buffers", tiling.a_buffers},
                       {"task_width", tiling.task_width}},
            .buffers = cube_buffers(tiling, problem, soc),
            .macs = static_cast<double>(list.rows()) * problem.k * problem.n};
}

Values ExpertsPlan::fields() const {
    Values values;
    values.set(gm::m, problem.m).set(gm::k, problem.k).set(gm::n, problem.n).set(gm::experts, problem.experts);
    values.set(gm::group_sizes, list.rows_by_expert(problem.experts));
    values.set(gm::group_list_type, static_cast<std::int64_t>(problem.list_type));
    if (problem.has_tensor_lists) values.set(gm::tensor_lists, true);
    if (problem.has_int4_weight()) values.set(gm::x2_dtype, problem.x2_dtype);
    return values;
}

/// A decode step uses a few of hundreds of experts, and converting the others would take most of its time.
void ExpertsPlan::convert_inputs_to_nz(Tensors& inputs) const {
    const Tensor plain = inputs[gm::x2];
    if (problem.is_empty() || plain.format == problem.x2_format) return;
    Tensor blocked = Tensor::allocate(plain.shape, plain.dtype);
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

Tensors ExpertsPlan::random_operands(RandomTensors& random, float typical) const {
    const float typical_sum = typical_sum_of_products(problem.k) / (problem.has_int4_weight() ? 16 : 1);
    const float scale = typical / typical_sum;
    Tensors inputs{{gm::x1, random.uniform(gm::x1, 0, 0)},
                   {gm::x2, random.uniform(gm::x2, 0, 0)},
                   {gm::x2_scale, random.uniform(gm::x2_scale, scale / 2, scale)},
                   {gm::x1_scale, random.uniform(gm::x1_scale, 0.5, 1.5)},
                   {gm::bias, random.uniform(gm::bias, -typical_sum, typical_sum)},
                   {gm::group_list, group_list_tensor(entries, use_of(gm::group_list)->shape)}};
    if (problem.has_int4_weight()) inputs.set(gm::bias, AssistedProduct(problem, list, inputs).right_assist());
    return inputs;
}

Tensor group_list_tensor(const Shape& entries, const Shape& shape) {
    Tensor tensor = Tensor::allocate(shape, DType::int64);
    std::ranges::copy(std::as_bytes(std::span(entries)), tensor.bytes.begin());
    return tensor;
}

}  // namespace cubesim
