#include "kernels/grouped_swiglu/swiglu_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/grouped_matmul/int4_formula.hpp"
#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"

namespace cubesim::grouped_swiglu {

std::string_view type_of(const GroupedProblem& problem) {
    if (problem.has_int4_weight()) return v2_profiler_type;
    return problem.has_tensor_lists ? list_profiler_type : profiler_type;
}

SwigluPlan::SwigluPlan(const Platform& platform, const Call& call, const Overrides& overrides)
    : ExpertsPlan(grouped_swiglu_operator(), platform.soc, validate(call, platform.soc), call),
      limit(call.attributes.find(swiglu_limit).value_or(0)),
      launches(!problem.is_empty() && call.tensors[group_list]->elements() > 0) {
    describe_uses(call);
    if (!launches) return;
    TileChoices choices(grouped_swiglu_operator(), overrides);
    tiling = tile_product(problem, soc, choices);
    chunking = tile_rows(problem, soc, choices);
    tiling.is_changed = choices.differ_from_vendors();
    const Elements held_rows = chunking.is_chunked ? 2 * chunking.chunk_rows : problem.m;
    workspace_bytes = soc.system_workspace_bytes + held_rows * workspace_row_bytes(problem);
    value_caveat = quantizer::inexact_swiglu_caveat;
    for (const TensorSlot& slot : {ignored_bias, ignored_offset}) {
        if (call.tensors[slot]) warnings.push_back(fmt::format("{} ignores its {}", type(), slot.api_name));
    }
}

void SwigluPlan::describe_uses(const Call& call) {
    if (launches) {
        add_use(call, x1).used_rows = list.rows();
        uses.push_back({x2, problem.x2_dimensions(), problem.x2_dtype, Format::nz});
        add_use(call, x2_scale);
        add_use(call, x1_scale).used_rows = list.rows();
        add_list_use(call);
        if (problem.has_int4_weight()) add_use(call, assist);
    } else if (!problem.is_empty()) {
        add_use(call, group_list);  // a call whose first tensor is empty takes no time
    }
    TensorUse& values = add_use(call, out);
    values.used_rows = list.rows();
    values.fills_range = true;
    add_use(call, out_scale).used_rows = list.rows();
}

Summary SwigluPlan::summary() const {
    Summary summary = product_summary();
    if (problem.has_int4_weight()) summary.title += ", int4 weight";
    if (limit > 0) summary.title += fmt::format(", limit {:g}", limit);
    summary.kernel = chunking.is_chunked ? "chunked" : "two_phase";
    summary.pieces += fmt::format(", then passes of {} rows", chunking.rows_per_pass);
    summary.path = "fused";
    summary.reason =
        chunking.is_chunked
            ? fmt::format("the workspace holds the sums of two chunks of {} rows, and m is more", chunking.chunk_rows)
            : "the workspace holds all sums, so the vector cores start when the cube cores have finished";
    if (problem.has_int4_weight()) {
        summary.kernel = "a8w4";
        summary.reason =
            fmt::format("the rows are split, multiplied and finished in chunks of up to {}", chunking.chunk_rows);
    }
    summary.vendors = !tiling.is_changed;
    summary.tiling.set("rows_per_pass", chunking.rows_per_pass);
    summary.tiling.set("chunk_rows", chunking.chunk_rows);
    summary.tiling.set("workspace_bytes", workspace_bytes);
    summary.buffers.push_back({"UB", ub_bytes(problem, chunking.rows_per_pass), soc.ub_bytes});
    return summary;
}

Values SwigluPlan::fields() const {
    Values values = ExpertsPlan::fields().set(x2_format, Format::nz);
    if (limit > 0) values.set(swiglu_limit, limit);
    return values;
}

LaunchDescription SwigluPlan::launch_description() const {
    LaunchDescription launch{.type = std::string(type()),
                             .outputs = {as_profiled(use_of(out)), as_profiled(use_of(out_scale))}};
    const auto list_inputs = [&](std::initializer_list<TensorSlot> slots) {
        for (const TensorSlot& slot : slots) launch.inputs.push_back(as_profiled(use_of(slot)));
    };
    if (problem.has_int4_weight()) {
        launch.api = "aclnnGroupedMatmulSwigluQuantWeightNzV2";
        list_inputs({x1, x1_scale, group_list, x2, x2_scale, assist});
    } else {
        launch.api = fmt::format("aclnn{}{}", type(), problem.has_tensor_lists ? "" : "WeightNZ");
        list_inputs({x1, x2, x2_scale, x1_scale, group_list});
    }
    if (problem.has_tensor_lists) unstack_profiled(launch, 2);
    record_fields(launch);
    return launch;
}

void SwigluPlan::compute(const Tensors& tensors, const ValueOptions& options) const {
    if (launches) Plan::compute(tensors, options);
}

Tensors SwigluPlan::random_inputs(std::uint64_t seed) const {
    constexpr float typical_gate = 3;  // where SiLU is neither flat nor straight
    if (!launches) return {};
    RandomTensors random(*this, seed);
    return random_operands(random, typical_gate);
}

std::vector<std::string> SwigluPlan::input_warnings(const Tensors& inputs) const {
    if (!launches || !problem.has_int4_weight()) return {};
    return AssistedProduct(problem, list, inputs).doubts_about_assist();
}

AccuracyClass SwigluPlan::accuracy_class() const {
    if (list.rows() <= 2) return empty_accuracy;
    if (problem.has_int4_weight()) return int4_accuracy;
    return is_decode() ? decode_accuracy : prefill_accuracy;
}

std::vector<std::string> SwigluPlan::unmeasured(Bytes /*read_from_dram*/) const {
    std::vector<std::string> phrases;
    if (chunking.is_chunked && !problem.has_int4_weight()) phrases.emplace_back("the fused matmul's chunked kernel");
    if (problem.has_tensor_lists) phrases.emplace_back("the fused matmul's build for tensor lists");
    return phrases;
}

}  // namespace cubesim::grouped_swiglu
