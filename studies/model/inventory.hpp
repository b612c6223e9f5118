// A model's projections on one rank, each with its scheme and the number of times that it runs.
#pragma once

#include "studies/model/serving.hpp"

namespace cubesim {

/// A configuration, with the description of the checkpoint that it belongs to if there is one.
struct ModelSource {
    std::string name;  ///< of the folder, or of a file that is not called config.json
    ModelConfig config;
    std::optional<DType> dtype;
    CheckpointDescription description;
    double swiglu_limit = 0;
};

/// `path` is a configuration, or a folder with a config.json. Throws InputError.
ModelSource read_model(const std::filesystem::path& path);

struct LayeredProjection {
    ServedProjection served;
    bool is_draft = false;
    bool shares_quantizer = false;  ///< in decode, with the projection before it
    Count runs = 0;                 ///< in a step
    Count after_add_norm = 0;       ///< of those

    /// "qkv_proj", "mtp.qkv_proj"
    std::string name() const { return (is_draft ? "mtp." : "") + served.projection.name; }
};

struct Inventory {
    std::vector<LayeredProjection> projections;
    std::string schemes_from;  ///< completes "The schemes are ..."
    std::vector<std::string> warnings;
    double weight_bytes = 0;  ///< on one rank, with what stays float
    double expert_bytes = 0;  ///< of one routed expert in the last layer that has any, or of a rank's slice of it
    bool complete = true;     ///< false if a layer is quantized, or may be, and has no launch here
};

/// `chosen` replaces the checkpoint's schemes, as far as vllm-ascend has it for each kind of projection. A draft layer
/// runs once for each speculative token. Throws InputError if the model does not load.
Inventory inventory_of(const ModelSource& model, const Parallelism& parallel, const Platform& platform,
                       const std::optional<Scheme>& chosen, Count speculative_tokens = 0);

}  // namespace cubesim
