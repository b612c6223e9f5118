// What a decoder's checkpoint holds besides its projections.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/tensor.hpp"
#include "studies/model/config.hpp"

namespace cubesim {

struct FloatTensor {
    enum class Kind : std::uint8_t {
        plain,
        optional,  ///< config.json does not settle whether the model has it
        rms_norm,  ///< a weight, beside which msmodelslim may write a bias
        indices,   ///< the one kind that holds integers
    };

    std::string name;
    Shape shape;
    Kind kind = Kind::plain;
    bool is_split = false;  ///< among the tensor-parallel ranks
};

/// Those of one decoder layer, by their names within it.
std::vector<FloatTensor> float_tensors_of(const ModelConfig& model, const ModelConfig::Layer& layer);

/// Those between the last layer and the head, by their names after the decoder's prefix.
std::vector<FloatTensor> final_tensors_of(const ModelConfig& model);

/// The values that one of `tp` ranks holds of these tensors. Vectors are too small to count.
double values_on_rank(std::span<const FloatTensor> tensors, Count tp);

/// A layer that runs only in speculative decoding.
struct DraftLayer {
    std::string prefix;  ///< "model.layers.61.", before the names of a decoder layer's tensors
    ModelConfig::Layer layer;
    std::vector<FloatTensor> joining;  ///< what joins it to the model, by whole names
};

/// `prefix` comes before "layers.0".
std::vector<DraftLayer> draft_layers_of(const ModelConfig& model, const std::string& prefix);

}  // namespace cubesim
