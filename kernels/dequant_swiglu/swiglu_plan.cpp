#include "kernels/dequant_swiglu/swiglu_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/toolkit/quantizer/swiglu_explainer.hpp"
#include "kernels/toolkit/quantizer/tolerant_explainer.hpp"
#include "kernels/toolkit/random_tensors.hpp"

namespace cubesim::dequant_swiglu {
namespace {

/// In the order of Variant.
constexpr auto variant_names = std::to_array<std::string_view>({"by_expert", "batched", "plain"});

/// With int32, `plain` sets up more queues and tensors. This is fitted: five published runs on 48 cores, of very
/// different sizes, each lacked about 9 us without it.
constexpr double int32_start_factor = 2;

std::vector<TensorUse> uses_of(const Call& call, const Problem& problem) {
    std::vector<TensorUse> uses;
    const auto add = [&](const TensorSlot& slot) -> TensorUse& {
        return uses.emplace_back(TensorUse{slot, call.tensors[slot]->shape, *call.tensors[slot]->dtype});
    };
    const auto add_rows = [&](const TensorSlot& slot) -> TensorUse& {
        TensorUse& use = add(slot);
        if (problem.groups > 0 && use.shape.front() == problem.x.rows()) use.used_rows = problem.written_rows();
        return use;
    };
    add_rows(x);
    if (problem.dequantizes()) {
        add(weight_scale);
        add_rows(x_scale);
    }
    if (problem.smoothed) add(smooth);
    if (problem.groups > 0) add(group_list).steers_program = true;
    add_rows(out).fills_range = true;
    add_rows(out_scale);
    return uses;
}

}  // namespace

SwigluPlan::SwigluPlan(const Soc& chip, const Call& call, Problem problem, quantizer::TileChoices choices)
    : QuantizerPlan(dequant_swiglu_operator(), chip, uses_of(call, problem)), problem_(std::move(problem)) {
    if (is_empty()) return;
    tiling_ = choose_tiling(problem_, soc, choices);
    workspace_bytes = tiling_.workspace_bytes;
    value_caveat = quantizer::inexact_swiglu_caveat;
    if (problem_.clamping && !problem_.is_batched())
        mistakes.emplace_back("with a 16-bit x the kernel ignores swigluMode, and so the limit, gluAlpha and gluBias");
    if (!problem_.dequantizes() && (call.tensors[weight_scale] || call.tensors[x_scale]))
        warnings.emplace_back("x is not int32, so weightScale and activationScale are ignored");

    const Elements rows = problem_.x.rows();
    const Elements width = problem_.width();
    const Count groups = std::max<Count>(problem_.groups, 1);
    const auto setup = std::make_shared<const Setup>(Setup{
        soc.family, problem_, tiling_, view_of(x).reshape({rows, 2 * width}),
        view_of(weight_scale).reshape({groups, 2 * width}), view_of(x_scale), view_of(smooth).reshape({groups, width}),
        view_of(group_list), view_of(out).reshape({rows, width}), view_of(out_scale)});
    const auto kernel = problem_.is_batched() ? batched_kernel : plain_kernel;
    launch_on({.profiler_type = profiler_type,
               .api = "aclnnDequantSwigluQuantV2",
               .cores = tiling_.cores,
               .kernel = [setup, kernel](Count core) { return kernel(setup, core); },
               .activations = {x, x_scale, group_list},
               .start_factor = problem_.dequantizes() && !problem_.is_batched() ? int32_start_factor : 1},
              choices);
}

Summary SwigluPlan::summary() const {
    Summary summary{.title = "SwiGLU and quantization, " + problem_.x.text()};
    if (problem_.groups > 0)
        summary.title += fmt::format(", {} rows in {} groups", problem_.written_rows(), problem_.groups);
    if (problem_.clamping) summary.title += ", mode 1";
    if (problem_.smoothed) summary.title += ", smooth scales";
    if (is_empty()) return summary;
    summary.kernel = variant_names.at(static_cast<std::size_t>(tiling_.variant));
    summary.pieces = fmt::format("passes of {} x {}", tiling_.rows_per_pass, problem_.x.columns());
    summary.path = profiler_type;
    summary.reason = tiling_.reason;
    summary.tiling = {{"tiling_key", tiling_.key},
                      {"used_cores", tiling_.cores},
                      {"rows_per_pass", tiling_.rows_per_pass},
                      {"workspace_bytes", workspace_bytes}};
    return completed(summary);
}

LaunchDescription SwigluPlan::launch_description() const {
    LaunchDescription launch = QuantizerPlan::launch_description();
    launch.inputs.clear();
    for (const TensorSlot& slot : {x, weight_scale, x_scale, bias, smooth, offset, group_list})
        launch.inputs.push_back(as_profiled(use_of(slot)));
    const Values values = fields();
    for (const Field& field : recorded_fields) {
        if (values.contains(field.name)) launch.attributes.emplace(field.name, to_text(values[field.name]));
    }
    return launch;
}

Tensors SwigluPlan::random_inputs(std::uint64_t seed) const {
    constexpr float typical_value = 4;
    constexpr float typical_sum = 40'000;
    const float range = problem_.dequantizes() ? typical_sum : typical_value;
    const float scale = typical_value / typical_sum;
    RandomTensors random(*this, seed);
    Tensors inputs{{x, random.uniform(x, -range, range)},
                   {weight_scale, random.uniform(weight_scale, scale / 2, scale)},
                   {x_scale, random.uniform(x_scale, 0.5, 1.5)},
                   {smooth, random.uniform(smooth, 0.5, 2)}};
    if (problem_.groups > 0) inputs.set(group_list, group_list_tensor(problem_.group_sizes, {problem_.groups}));
    return inputs;
}

AccuracyClass SwigluPlan::accuracy_class() const { return accuracy; }

std::vector<std::string> SwigluPlan::unmeasured(Bytes /*read_from_dram*/) const {
    if (problem_.groups > 0) return {"DequantSwigluQuant with groups of known sizes"};
    return {};
}

std::unique_ptr<Explainer> SwigluPlan::explainer(const Tensors& inputs, const ValueOptions& /*options*/) const {
    using quantizer::SwigluFormula;
    const Elements width = problem_.width();
    auto group_of_row = std::make_shared<std::vector<Count>>();
    for (Count group = 0; group < std::ssize(problem_.group_sizes); ++group)
        group_of_row->insert(group_of_row->end(), problem_.group_sizes[group], group);
    group_of_row->resize(problem_.x.rows());

    SwigluFormula formula{.rows = problem_.written_rows(), .width = width};
    formula.value = [=, input = inputs[x], channels = inputs[weight_scale], tokens = inputs[x_scale]](Elements row,
                                                                                                      Elements column) {
        const Elements index = row * 2 * width + column;
        if (input.dtype != DType::int32) return input.as_float(index);
        return static_cast<float>(static_cast<std::int32_t>(input.bits(index))) *
               channels.as_float((*group_of_row)[row] * 2 * width + column) * tokens.as_float(row);
    };
    if (problem_.smoothed) {
        formula.smooth = [=, factors = inputs[smooth]](Elements row, Elements column) {
            return factors.as_float((*group_of_row)[row] * width + column);
        };
    }
    if (problem_.is_batched()) formula.ending = SwigluFormula::Ending::divides;
    if (problem_.is_batched() && problem_.clamping) {
        formula.limit = static_cast<float>(problem_.clamping->limit);
        formula.alpha = static_cast<float>(problem_.clamping->alpha);
        formula.up_bias = static_cast<float>(problem_.clamping->up_bias);
    }
    return quantizer::swiglu_explainer(std::move(formula));
}

}  // namespace cubesim::dequant_swiglu
