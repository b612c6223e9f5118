// A model's projections on one rank, each with its scheme and the number of layers that have it.
#pragma once

#include "studies/model/serving.hpp"

namespace cubesim {

/// A configuration, with the description of the checkpoint that it belongs to if there is one.
struct ModelSource {
    std::string name;  ///< of the folder, or of a file that is not called config.json
    ModelConfig config;
    std::optional<DType> dtype;
    CheckpointDescription description;
};

/// `path` is a configuration, or a folder with a config.json. Throws InputError.
ModelSource read_model(const std::filesystem::path& path);

struct LayeredProjection {
    Projection projection;
    Scheme scheme;
    Count layers = 0;
};

struct Inventory {
    std::vector<LayeredProjection> projections;
    std::string schemes_from;  ///< completes "The schemes are ..."
    std::vector<std::string> warnings;
    double weight_bytes = 0;  ///< on one rank, with what stays float
    bool complete = true;     ///< false if a layer is quantized, or may be, and has no launch here
};

/// `chosen` replaces every scheme but that of routed experts. Throws InputError if the model does not load.
Inventory inventory_of(const ModelSource& model, const Parallelism& parallel, const Platform& platform,
                       const std::optional<Scheme>& chosen);

}  // namespace cubesim
