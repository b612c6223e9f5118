#include "studies/model/serving.hpp"

#include <algorithm>
#include <array>

#include "kernels/grouped_matmul/operator.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"
#include "model/chip/capabilities.hpp"

namespace cubesim {
namespace {

/// The grouped matmul shares these fields.
namespace sizes = quant_matmul;

/// The ends of the names of layers whose weight vllm-ascend uses as it is, without any scale.
constexpr auto float_only_layers =
    std::to_array<std::string_view>({"mlp.gate", "moe.gate", "mlp.shared_expert_gate", "self_attn.kv_b_proj",
                                     "indexer.wk", "indexer.weights_proj", "linear_attn.conv1d", "embed_tokens"});

/// msmodelslim stores the scale and the bias as the kernel wants them. From compressed-tensors, the loader passes the
/// product of the two scales, and the layer's own bias, in the model's type.
void set_static_types(LaunchCall& call, const Projection& projection, const Serving& serving, const Soc& soc) {
    Values& values = call.values;
    if (serving.format == CheckpointFormat::compressed_tensors && serving_rules(soc).loads_compressed_tensors) {
        values.set(sizes::x2_scale_dtype, serving.dtype);
        if (projection.has_bias) values.set(sizes::bias_dtype, serving.dtype);
        return;
    }
    values.set(sizes::x2_scale_dtype, serving.dtype == DType::bfloat16 ? DType::float32 : DType::int64);
    values.set(sizes::bias_dtype, DType::int32);
}

void set_dynamic_types(LaunchCall& call, const Projection& projection, const Serving& serving, const Soc& soc) {
    Values& values = call.values;
    values.set(sizes::x2_scale_dtype, serving_rules(soc).casts_weight_scales ? serving.dtype : DType::float32);
    if (projection.has_bias) values.set(sizes::bias_dtype, serving.dtype);
    // The shared expert leaves its first sums unscaled, for DequantSwigluQuant.
    const bool keeps_sums = projection.name == "shared_experts.gate_up_proj" && serving_rules(soc).has_fused_quantizers;
    if (keeps_sums) values.set(sizes::out_dtype, DType::int32);
    values.set(sizes::per_token, !keeps_sums);
}

}  // namespace

ServingRules serving_rules(const Soc& soc) {
    if (!soc.is_310p()) return {};
    return {.loads_compressed_tensors = false,
            .has_w8a8_mix = false,
            .quantizes_lm_head = false,
            .has_fused_quantizers = false,
            .has_grouped_matmul = false,
            .has_expert_dispatch = false,
            .has_token_scales = false,
            .casts_weight_scales = false,
            .has_nd_weights = false,
            .transposes_weights = true};
}

DType serving_dtype(std::optional<DType> chosen, std::optional<DType> models_own, const Soc& soc) {
    if (chosen && chosen != DType::float16 && chosen != DType::bfloat16)
        throw InputError("a model is served in float16 or bfloat16, not in {}", name_of(*chosen));
    return chosen.value_or(capabilities_of(soc).has_bfloat16 ? models_own.value_or(DType::bfloat16) : DType::float16);
}

std::string_view refusal_of_format(CheckpointFormat format, const Soc& soc) {
    if (format != CheckpointFormat::compressed_tensors || serving_rules(soc).loads_compressed_tensors) return "";
    return "vllm-ascend does not load compressed-tensors on the 310P: quantize the model in msmodelslim's format";
}

std::string refusal_of_scheme(const Scheme& scheme, std::string_view layer, CheckpointFormat format, const Soc& soc) {
    if (scheme.kind == Scheme::Kind::floating) return "";
    if (!scheme.refusal.empty()) return fmt::format("vllm-ascend refuses {}: {}", scheme.name, scheme.refusal);
    const bool is_float_head = layer.ends_with("lm_head") && (!serving_rules(soc).quantizes_lm_head ||
                                                              format == CheckpointFormat::compressed_tensors);
    if (is_float_head ||
        std::ranges::any_of(float_only_layers, [&](std::string_view end) { return layer.ends_with(end); }))
        return fmt::format("vllm-ascend needs {} in float, but its scheme is {}", layer, scheme.name);
    if (scheme.kind == Scheme::Kind::w8a8_mix && !serving_rules(soc).has_w8a8_mix)
        return "vllm-ascend has no W8A8_MIX on the 310P";
    return "";
}

bool LaunchCall::has_float16_scale() const { return values.find(sizes::x2_scale_dtype) == DType::float16; }

std::string LaunchCall::options_text() const {
    std::string text = fmt::format("--op {}", op);
    for (const auto& [name, value] : values) {
        const bool* flag = std::get_if<bool>(&value);
        if (flag == nullptr) text += fmt::format(" --{} {}", option_name(name), to_text(value));
        if (flag != nullptr && *flag) text += fmt::format(" --{}", option_name(name));
    }
    return text;
}

SharedPlan LaunchCall::plan(const Platform& platform) const {
    const Operator& registered = operator_named(op);
    return registered.plan(platform, registered.call_from_fields(values), {});
}

LaunchCall quantize_launch(bool is_static, Elements rows, Elements columns, const Serving& serving) {
    LaunchCall call{is_static ? "static_quant" : "dynamic_quant"};
    call.values.set(quantizer::m, rows).set(quantizer::k, columns).set(quantizer::x_dtype, serving.dtype);
    return call;
}

LaunchCall matmul_launch(const Projection& projection, const Scheme& scheme, Elements tokens, const Serving& serving,
                         const Soc& soc) {
    LaunchCall call{quant_matmul_operator().name()};
    call.values.set(sizes::m, tokens).set(sizes::k, projection.k).set(sizes::n, projection.n);
    call.values.set(sizes::out_dtype, serving.dtype).set(sizes::transpose_x2, serving_rules(soc).transposes_weights);
    call.values.set(sizes::x2_format,
                    serving.nd_weights && serving_rules(soc).has_nd_weights ? Format::nd : Format::nz);
    if (serving.runs_static(scheme)) {
        set_static_types(call, projection, serving, soc);
    } else {
        set_dynamic_types(call, projection, serving, soc);
    }
    return call;
}

LaunchCall grouped_launch(const Projection& projection, Elements capacity, const Shape& group_sizes,
                          const Serving& serving) {
    LaunchCall call{"grouped_matmul"};
    call.values.set(sizes::m, capacity).set(sizes::k, projection.k).set(sizes::n, projection.n);
    call.values.set(sizes::out_dtype, serving.dtype).set(sizes::x2_scale_dtype, serving.dtype);
    call.values.set(sizes::per_token, true).set(grouped_matmul::group_sizes, group_sizes);
    return call;
}

}  // namespace cubesim
