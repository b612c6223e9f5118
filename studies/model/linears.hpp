// The linear layers of a decoder as a checkpoint stores them: whole, and never fused.
#pragma once

#include "studies/model/config.hpp"

namespace cubesim {

struct Linear {
    std::string name;  ///< within its decoder layer, as LayerName::local; one stands for all routed experts
    Elements k = 0;
    Elements n = 0;
    bool has_bias = false;
    bool usually_float = false;  ///< too narrow for any published recipe to quantize
};

/// Those of one decoder layer that a recipe may quantize.
std::vector<Linear> linears_of(const ModelConfig& model, const ModelConfig::Layer& layer);

/// The weights on one of `tp` ranks that no recipe quantizes: the embeddings, the routers and MLA's kv_b_proj.
double float_weights_on_rank(const ModelConfig& model, Count tp);

}  // namespace cubesim
