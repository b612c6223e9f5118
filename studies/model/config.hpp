// A decoder's sizes, as its config.json gives them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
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
    bool head_norms = false;  ///< of each head's query and key
};

/// DeepSeek's multi-head latent attention (MLA).
struct LatentAttention {
    Elements query_rank = 0;  ///< 0 if the query is projected in one step
    Elements kv_rank = 0;
    Elements nope_dim = 0;
    Elements rope_dim = 0;
    Elements value_dim = 0;
};

/// What chooses the tokens that sparse attention reads.
struct Indexer {
    Count heads = 0;
    Elements head_dim = 0;
};

struct LinearAttention {
    Count key_heads = 0;
    Count value_heads = 0;
    Elements key_width = 0;
    Elements value_width = 0;
    Elements kernel_size = 0;   ///< of the convolution
    bool stored_fused = false;  ///< checkpoints have in_proj_qkvz, and not in_proj_qkv and in_proj_z
};

struct Experts {
    Count count = 0;
    Count top_k = 0;
    Elements width = 0;
    Elements shared_width = 0;  ///< 0 without a shared expert
    std::string shared_name;    ///< in checkpoints: shared_experts or shared_expert
    bool shared_gate = false;   ///< a layer of one column weighs the shared expert
    bool router_bias = false;
};

/// The layers that run only in speculative decoding (MTP).
struct DraftLayers {
    Count first = 0;
    Count appended = 0;  ///< numbered on from the decoder's, starting at `first`
    Count apart = 0;     ///< under names that begin with "mtp."

    bool hold(std::string_view tensor) const;
};

struct ModelConfig {
    struct Layer {
        bool linear_attention = false;
        bool experts = false;
        bool indexer = false;  ///< of its own
    };

    std::string model_type;
    std::vector<Layer> layers;
    Elements hidden = 0;
    Count heads = 0;
    Elements intermediate = 0;  ///< of the dense MLP; 0 if no layer has one
    bool mlp_bias = false;
    Elements vocabulary = 0;
    bool tied_embeddings = false;
    DraftLayers drafts;
    bool multimodal = false;
    bool has_encoder = false;
    bool generates = true;  ///< and so has an lm_head, unlike a classifier or an embedding model

    bool norms_take_bias = true;
    bool skips_unknown_tensors = false;  ///< vLLM's loader for this family does, where others stop
    std::string_view float_in_recipes;   ///< a projection that its published W8A8 checkpoints leave float

    std::optional<GroupedQueryAttention> grouped_query;  ///< this or `latent`
    std::optional<LatentAttention> latent;
    std::optional<Indexer> indexer;
    std::optional<LinearAttention> linear;
    std::optional<Experts> experts;
};

/// Throws InputError if the family is not modelled or a size is missing.
ModelConfig parse_model_config(const StoredJson& config);

/// These two hold for any family. Throws InputError.
DraftLayers drafts_in_config(const StoredJson& config);
bool is_multimodal(const StoredJson& config);

/// Nothing unless the configuration names float16 or bfloat16.
std::optional<DType> dtype_in_config(const StoredJson& config);

}  // namespace cubesim
