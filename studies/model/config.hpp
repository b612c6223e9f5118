// A decoder's sizes, as its config.json gives them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/numbers/dtype.hpp"
#include "studies/checkpoint/json_file.hpp"

namespace cubesim {

struct GroupedQueryAttention {
    Count kv_heads = 0;
    Elements head_dim = 0;
    bool output_gate = false;  ///< the query's projection also gives a gate, and is twice as wide
    bool qkv_bias = false;
    bool output_bias = false;
};

/// DeepSeek's multi-head latent attention (MLA).
struct LatentAttention {
    Elements query_rank = 0;  ///< 0 if the query is projected in one step
    Elements kv_rank = 0;
    Elements nope_dim = 0;
    Elements rope_dim = 0;
    Elements value_dim = 0;
    Elements indexer_width = 0;  ///< of all the indexer's heads; 0 without sparse attention
};

struct LinearAttention {
    Count key_heads = 0;
    Count value_heads = 0;
    Elements key_width = 0;
    Elements value_width = 0;
    bool stored_fused = false;  ///< checkpoints have in_proj_qkvz, and not in_proj_qkv and in_proj_z
};

struct Experts {
    Count count = 0;
    Count top_k = 0;
    Elements width = 0;
    Elements shared_width = 0;  ///< 0 without a shared expert
    std::string shared_name;    ///< in checkpoints: shared_experts or shared_expert
};

struct ModelConfig {
    struct Layer {
        bool linear_attention = false;
        bool experts = false;
    };

    std::string model_type;
    std::vector<Layer> layers;
    Elements hidden = 0;
    Count heads = 0;
    Elements intermediate = 0;  ///< of the dense MLP; 0 if no layer has one
    bool mlp_bias = false;
    Elements vocabulary = 0;
    bool tied_embeddings = false;
    Count draft_layers = 0;  ///< run only in speculative decoding
    bool multimodal = false;

    std::optional<GroupedQueryAttention> grouped_query;  ///< this or `latent`
    std::optional<LatentAttention> latent;
    std::optional<LinearAttention> linear;
    std::optional<Experts> experts;
};

/// Throws InputError if the family is not modelled or a size is missing.
ModelConfig parse_model_config(const StoredJson& config);

/// Nothing unless the configuration names float16 or bfloat16.
std::optional<DType> dtype_in_config(const StoredJson& config);

}  // namespace cubesim
