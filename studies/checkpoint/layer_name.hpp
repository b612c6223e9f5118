#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/quantities.hpp"

namespace cubesim {

/// The parts of a name such as model.layers.3.mlp.experts.17.up_proj.
struct LayerName {
    std::string_view prefix;      ///< "model."; empty outside the decoder's layers
    std::optional<Count> number;  ///< 3; none outside them
    std::optional<Count> expert;  ///< 17
    std::string local;            ///< "mlp.experts.up_proj"; outside the decoder's layers, the whole name
};

/// The layers of a vision or audio encoder, or of a draft model, do not count as the decoder's.
LayerName parse_layer_name(std::string_view name);

/// Whether a name is that of a vision or audio encoder's tensor.
bool is_in_encoder(std::string_view name);

/// The same parts of a name in an encoder: "visual.", 3 and "blocks.attn.qkv", from visual.blocks.3.attn.qkv.
LayerName parse_block_name(std::string_view name);

/// The name of lm_head, in a checkpoint whose decoder has this prefix.
std::string head_name(std::string_view prefix);

/// The name in a checkpoint. A routed expert's is that of expert 0 unless another is given.
std::string layer_name_text(const LayerName& name);

/// "model.norm" and "weight", from model.norm.weight.
std::pair<std::string_view, std::string_view> layer_and_suffix(std::string_view tensor);

}  // namespace cubesim
