// From a checkpoint's linear layers to the weights that one rank holds: cut for the rank, then fused along n.
#pragma once

#include <span>

#include "studies/model/config.hpp"

namespace cubesim {

// The linear layers of a decoder as a checkpoint stores them: whole, and never fused.

struct Linear {
    std::string name;  ///< within its decoder layer, as LayerName::local; one stands for all routed experts
    Elements k = 0;
    Elements n = 0;
    bool has_bias = false;
    bool usually_float = false;  ///< too narrow for any published recipe to quantize
};

/// Those of one decoder layer that a recipe may quantize.
std::vector<Linear> linears_of(const ModelConfig& model, const ModelConfig::Layer& layer);

struct Parallelism {
    Count tp = 1;
    Count dp = 1;
    bool expert_parallel = false;
    Count redundant_experts = 0;  ///< copies that load balancing adds to each layer, over all ranks

    /// Expert parallelism is a switch: with it, every rank has its own experts.
    Count ep() const { return expert_parallel ? tp * dp : 1; }
};

/// "tp 4, dp 2, ep 8"
std::string parallelism_text(const Parallelism& parallel);

/// Throws InputError if a size is not from 1 to 4096.
void require_valid_sizes(const Parallelism& parallel);

/// Throws InputError if the model's heads cannot be shared out among the ranks.
void require_divisible_heads(const ModelConfig& model, const Parallelism& parallel);

/// Where in a decoder layer a projection stands.
enum class Place : std::uint8_t { attention, dense_mlp, shared_expert, routed_experts, encoder, elsewhere };

/// The linear layers that the loader makes into one projection.
struct FusedLinears {
    std::string name;  ///< "qkv_proj", "experts.down_proj"
    Place place = Place::elsewhere;
    std::vector<Linear> parts;
};

/// The projections of one decoder layer, in the order in which they run.
std::vector<FusedLinears> fuse_linears(std::span<const Linear> linears);

/// Whether this is the name of a part of a decoder's projection, and not of an embedding, a router or something
/// unknown.
bool is_projection_part(std::string_view linear);

struct Projection {
    std::string name;
    Place place = Place::elsewhere;
    Elements k = 0;
    Elements n = 0;
    Count groups = 0;  ///< the experts on this rank; 0 unless they are routed experts
    bool has_bias = false;

    bool is_gate_up() const { return name.ends_with("gate_up_proj"); }
    bool operator==(const Projection&) const = default;
};

/// `kv_heads` is 0 if it is unknown. Throws InputError if a size does not divide.
Projection projection_on_rank(const FusedLinears& fused, const Parallelism& parallel, Count kv_heads, Count experts);

}  // namespace cubesim
