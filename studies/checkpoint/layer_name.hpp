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

/// The name in a checkpoint. A routed expert's is that of expert 0 unless another is given.
std::string layer_name_text(const LayerName& name);

/// "model.norm" and "weight", from model.norm.weight.
std::pair<std::string_view, std::string_view> layer_and_suffix(std::string_view tensor);

}  // namespace cubesim
