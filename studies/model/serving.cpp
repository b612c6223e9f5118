#include "studies/model/serving.hpp"

#include <algorithm>
#include <array>

#include "kernels/quant_matmul/operator.hpp"
#include "model/chip/capabilities.hpp"
#include "studies/checkpoint/layer_name.hpp"

namespace cubesim {
namespace {

/// The ends of the names of layers whose weight vllm-ascend uses as it is, without any scale.
constexpr auto float_only_layers = std::to_array<std::string_view>(
    {"mlp.gate", "moe.gate", "mlp.shared_expert_gate", "self_attn.kv_b_proj", "indexer.wk", "indexer.weights_proj",
     "linear_attn.conv1d", "embed_tokens", "self_attn.wo_a", "compressor.wkv", "compressor.wgate"});

}  // namespace

ServingRules serving_rules(const Soc& soc) {
    if (!soc.is_310p()) return {};
    return {.loads_compressed_tensors = false,
            .has_w8a8_mix = false,
            .has_int4 = false,
            .quantizes_lm_head = false,
            .has_fused_quantizers = false,
            .has_grouped_matmul = false,
            .has_expert_dispatch = false,
            .has_token_scales = false,
            .casts_weight_scales = false,
            .has_nd_weights = false,
            .transposes_weights = true};
}

std::optional<FusedNorms> fused_norms_of(const ModelConfig& model, const CheckpointDescription& description,
                                         const Soc& soc) {
    const bool has_pattern = model.norm_epsilon == 1e-5 || model.norm_epsilon == 1e-6;
    if (!serving_rules(soc).has_fused_quantizers || !has_pattern || description.has_w4a4()) return std::nullopt;
    return FusedNorms{model.norm_epsilon, model.norms_take_bias && description.has_norm_bias()};
}

/// Latent attention and the experts run inside operators that the compiler cannot look into, and linear attention has
/// two projections of its norm. The first layer has no residual yet.
bool follows_add_norm(std::string_view projection, bool in_first_layer) {
    return projection == "gate_up_proj" || (projection == "qkv_proj" && !in_first_layer);
}

bool fuses_shared_expert(const std::map<std::string, Scheme>& schemes, const Soc& soc) {
    const auto is_quantized = [&](const char* projection) {
        return schemes.contains(projection) && schemes.at(projection).is_quantized();
    };
    return serving_rules(soc).has_fused_quantizers && is_quantized("experts.down_proj") &&
           is_quantized("shared_experts.gate_up_proj") && is_quantized("shared_experts.down_proj");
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
    if (scheme.is_int4() && !serving_rules(soc).has_int4)
        return fmt::format("vllm-ascend has no {} on the 310P", scheme.name);
    if (scheme.kind == Scheme::Kind::w4a8_dynamic && !is_in_routed_expert(layer))
        return fmt::format(
            "{} is W4A8_DYNAMIC, which vllm-ascend keeps only for routed experts. Releases up to 0.26 run such a dense "
            "layer as a float matmul, which is not modelled",
            layer);
    return "";
}

std::string refusal_of_projection(const ServedProjection& served, const Parallelism& parallel, const Serving& serving) {
    const Scheme& scheme = served.scheme;
    if (served.in_fused_expert && !scheme.is_dynamic_int8())
        return fmt::format("beside quantized routed experts, a shared expert must be W8A8_DYNAMIC or float, not {}",
                           scheme.name);
    if (scheme.kind == Scheme::Kind::w4a4_dynamic && served.projection.k % 8 != 0)
        return fmt::format("W4A4_DYNAMIC packs eight inputs into each int32, so k must be a multiple of 8, not {}",
                           served.projection.k);
    if (served.projection.place != Place::routed_experts || !scheme.is_quantized()) return "";
    if (!scheme.is_dynamic_int8() && scheme.kind != Scheme::Kind::w4a8_dynamic)
        return fmt::format("routed experts must be W8A8_DYNAMIC or W4A8_DYNAMIC, not {}", scheme.name);
    if (scheme.is_int4() && serving.nd_weights)
        return "W4A8 experts stay ND with VLLM_ASCEND_ENABLE_NZ=0, but their fused kernel takes only NZ";
    if (scheme.packs_rows && !parallel.expert_parallel && assist_parts % parallel.tp != 0)
        return fmt::format("tp must divide the {} columns of W4A8's scale_bias, unless experts are parallel",
                           assist_parts);
    return "";
}

std::string refusal_of_experts(const Scheme& one, const Scheme& other) {
    if (one.name == other.name) return "";
    return fmt::format(
        "the projections of a layer's routed experts are {} and {}, but must have one scheme, or loading fails",
        one.name, other.name);
}

bool LaunchCall::has_float16_scale() const { return values.find(quant_matmul::x2_scale_dtype) == DType::float16; }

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

}  // namespace cubesim
