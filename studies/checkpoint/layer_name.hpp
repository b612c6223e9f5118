#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/quantities.hpp"

namespace cubesim {

/// Two families have their own words for the parts of a layer, as ffn.experts.17.w3 for mlp.experts.17.up_proj.
enum class Spelling : std::uint8_t { usual, minimax, deepseek_v4 };

/// The parts of a name such as model.layers.3.mlp.experts.17.up_proj.
struct LayerName {
    std::string_view prefix;      ///< "model."; empty outside the decoder's layers
    std::optional<Count> number;  ///< 3; none outside them
    std::optional<Count> expert;  ///< 17
    std::string local;            ///< "mlp.experts.up_proj", in the usual words; outside the layers, the whole name
};

/// The layers of a vision or audio encoder, or of a draft model, do not count as the decoder's.
LayerName parse_layer_name(std::string_view name);

/// Whether a name is that of a vision or audio encoder's tensor.
bool is_in_encoder(std::string_view name);

/// The same parts of a name in an encoder: "visual.", 3 and "blocks.attn.qkv", from visual.blocks.3.attn.qkv.
LayerName parse_block_name(std::string_view name);

/// The name of lm_head, in a checkpoint whose decoder has this prefix.
std::string head_name(std::string_view prefix, Spelling spelling = Spelling::usual);

/// What a checkpoint calls a LayerName::local. `expert` matters only to a routed expert's.
std::string spelled(std::string_view local, Spelling spelling, Count expert = 0);

/// The name of the same tensor or layer in another routed expert.
std::string in_expert(std::string_view name, Count expert);

/// Whether a whole name is a routed expert's, also in a draft model.
bool is_in_routed_expert(std::string_view name);

/// "model.norm" and "weight", from model.norm.weight.
std::pair<std::string_view, std::string_view> layer_and_suffix(std::string_view tensor);

}  // namespace cubesim
