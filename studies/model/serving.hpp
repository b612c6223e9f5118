// What vllm-ascend loads on a chip, and which of its fused kernels it chooses.
#pragma once

#include <map>

#include "kernels/operator.hpp"
#include "studies/checkpoint/description.hpp"
#include "studies/model/projections.hpp"

namespace cubesim {

/// What differs between vllm-ascend's main code, whose rules are the defaults, and its package for the 310P.
struct ServingRules {
    bool loads_compressed_tensors = true;
    bool has_w8a8_mix = true;
    bool has_int4 = true;
    bool quantizes_lm_head = true;
    bool has_fused_quantizers = true;  ///< in one kernel with the norm or the activation before them
    bool has_grouped_matmul = true;
    bool has_expert_dispatch = true;  ///< otherwise every rank gathers every token
    bool has_token_scales = true;     ///< otherwise they need --allow-cann9
    bool casts_weight_scales = true;  ///< to the model's type; otherwise they are float32
    bool has_nd_weights = true;
    bool transposes_weights = false;
};

ServingRules serving_rules(const Soc& soc);

/// The norms that a compiled model fuses with the quantizer after them.
struct FusedNorms {
    double epsilon = 0;
    bool have_bias = false;
};

/// Nothing if this model's norms stay apart even when it is compiled.
std::optional<FusedNorms> fused_norms_of(const ModelConfig& model, const CheckpointDescription& description,
                                         const Soc& soc);

/// Whether the compiler sees a residual add and a norm before this projection, and nothing else that reads the norm.
bool follows_add_norm(std::string_view projection, bool in_first_layer);

/// Whether a layer's shared expert keeps its first sums in int32, for DequantSwigluQuant. `schemes` are those of the
/// layer's projections, by name.
bool fuses_shared_expert(const std::map<std::string, Scheme>& schemes, const Soc& soc);

struct ServedProjection {
    Projection projection;
    Scheme scheme;
    bool in_fused_expert = false;  ///< see fuses_shared_expert()

    bool operator==(const ServedProjection&) const = default;
};

struct Serving {
    DType dtype = DType::bfloat16;
    CheckpointFormat format = CheckpointFormat::undescribed;
    bool nd_weights = false;    ///< VLLM_ASCEND_ENABLE_NZ=0; int8 experts stay NZ
    bool decode_only = false;   ///< an instance of a disaggregated deployment that runs no prompts
    bool eplb = false;          ///< load balancing moves experts, so each is a tensor of its own
    bool fuses_experts = true;  ///< fusion_ops_gmmswigluquant
    double swiglu_limit = 0;
    std::optional<FusedNorms> norms;

    bool runs_static(const ServedProjection& served) const {
        const Scheme::Kind kind = served.scheme.kind;
        return kind == Scheme::Kind::w8a8 || (kind == Scheme::Kind::w8a8_mix && decode_only && !served.in_fused_expert);
    }
};

/// What the user chose; otherwise the model's own type, unless the chip has only float16. Throws InputError.
DType serving_dtype(std::optional<DType> chosen, std::optional<DType> models_own, const Soc& soc);

/// Why vllm-ascend loads no checkpoint of this format on the chip; empty if it does.
std::string_view refusal_of_format(CheckpointFormat format, const Soc& soc);

/// Why it does not load a layer that has this scheme; empty if it does. `layer` is a name within a decoder layer.
std::string refusal_of_scheme(const Scheme& scheme, std::string_view layer, CheckpointFormat format, const Soc& soc);

/// Why it cannot run a projection that it has loaded; empty if it can.
std::string refusal_of_projection(const ServedProjection& served, const Parallelism& parallel, const Serving& serving);

/// Likewise for two projections of the same routed experts, which vllm-ascend loads as one module.
std::string refusal_of_experts(const Scheme& one, const Scheme& other);

/// A call in the terms of its operator's own fields.
struct LaunchCall {
    std::string_view op;
    Values values;

    /// The options with which `cubesim run` makes this call, but for the chip.
    std::string options_text() const;

    /// vllm-ascend passes some scales in the model's type, but the API takes none in float16.
    bool has_float16_scale() const;

    /// Throws Refusal or InputError.
    SharedPlan plan(const Platform& platform) const;

    auto operator<=>(const LaunchCall&) const = default;
};

}  // namespace cubesim
