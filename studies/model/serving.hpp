// The calls that vllm-ascend makes for a projection, in the terms of the operators' own fields.
#pragma once

#include "kernels/operator.hpp"
#include "studies/checkpoint/description.hpp"
#include "studies/model/projections.hpp"

namespace cubesim {

/// What differs between vllm-ascend's main code, whose rules are the defaults, and its package for the 310P.
struct ServingRules {
    bool loads_compressed_tensors = true;
    bool has_w8a8_mix = true;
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

struct Serving {
    DType dtype = DType::bfloat16;
    CheckpointFormat format = CheckpointFormat::undescribed;
    bool nd_weights = false;   ///< VLLM_ASCEND_ENABLE_NZ=0; routed experts stay NZ
    bool decode_only = false;  ///< an instance of a disaggregated deployment that runs no prompts

    bool runs_static(const Scheme& scheme) const {
        return scheme.kind == Scheme::Kind::w8a8 || (scheme.kind == Scheme::Kind::w8a8_mix && decode_only);
    }
};

/// What the user chose; otherwise the model's own type, unless the chip has only float16. Throws InputError.
DType serving_dtype(std::optional<DType> chosen, std::optional<DType> models_own, const Soc& soc);

/// Why vllm-ascend loads no checkpoint of this format on the chip; empty if it does.
std::string_view refusal_of_format(CheckpointFormat format, const Soc& soc);

/// Why it does not load a layer that has this scheme; empty if it does. `layer` is a name within a decoder layer.
std::string refusal_of_scheme(const Scheme& scheme, std::string_view layer, CheckpointFormat format, const Soc& soc);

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

LaunchCall quantize_launch(bool is_static, Elements rows, Elements columns, const Serving& serving);

/// As rank 0 makes it, which alone adds the bias of a projection that is cut along k.
LaunchCall matmul_launch(const Projection& projection, const Scheme& scheme, Elements tokens, const Serving& serving,
                         const Soc& soc);

constexpr std::string_view unmodelled_310p_experts =
    "the 310P runs routed experts in QuantGroupedMatmulDequant, which is not modelled";

/// `capacity` is the rows of the input, of which the groups may use fewer.
LaunchCall grouped_launch(const Projection& projection, Elements capacity, const Shape& group_sizes,
                          const Serving& serving);

}  // namespace cubesim
