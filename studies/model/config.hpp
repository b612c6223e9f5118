// A decoder's sizes, as its config.json gives them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/numbers/dtype.hpp"
#include "studies/checkpoint/json_file.hpp"
#include "studies/checkpoint/layer_name.hpp"

namespace cubesim {

struct GroupedQueryAttention {
    Count kv_heads = 0;
    Elements head_dim = 0;
    bool output_gate = false;  ///< the query's projection also gives a gate, and is twice as wide
    bool qkv_bias = false;
    bool output_bias = false;
    bool head_norms = false;   ///< of each head's query and key
    bool layer_norms = false;  ///< or of the queries and of the keys of all heads together
};

/// DeepSeek's multi-head latent attention (MLA).
struct LatentAttention {
    Elements query_rank = 0;  ///< 0 if the query is projected in one step
    Elements kv_rank = 0;
    Elements nope_dim = 0;
    Elements rope_dim = 0;
    Elements value_dim = 0;
};

/// DeepSeek-V4's attention: one KV head, over a window and over compressed entries for all earlier tokens.
struct CompressedAttention {
    Elements query_rank = 0;
    Elements head_dim = 0;
    Count output_groups = 0;  ///< of heads, each of which wo_a projects to `output_rank`
    Elements output_rank = 0;
    Count streams = 0;  ///< that the hyper-connections mix, in place of one residual stream

    /// At this ratio each entry also sees the tokens of the one before it, and an indexer chooses among the entries.
    static constexpr Count sparse_ratio = 4;
    static constexpr Count overlap(Count ratio) { return ratio == sparse_ratio ? 2 : 1; }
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
    DType state_dtype = DType::bfloat16;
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
    Count ignored = 0;   ///< numbered on too, but vLLM never runs them

    bool hold(std::string_view tensor) const;
};

struct ModelConfig {
    struct Layer {
        bool linear_attention = false;
        bool experts = false;
        bool indexer = false;         ///< of its own
        Elements window = 0;          ///< of sliding attention; 0 if it keeps every token
        Count compression = 0;        ///< the tokens in a compressed entry; 0 if there are no such entries
        bool hashed_routing = false;  ///< a table gives each token its experts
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

    Spelling spelling = Spelling::usual;
    double norm_epsilon = 0;
    bool norms_take_bias = true;         ///< otherwise they are Gemma's, which add 1 to their weight
    bool skips_unknown_tensors = false;  ///< vLLM's loader for this family does, where others stop
    std::string_view float_in_recipes;   ///< a projection that its published W8A8 checkpoints leave float

    std::optional<GroupedQueryAttention> grouped_query;  ///< this, `latent` or `compressed`
    std::optional<LatentAttention> latent;
    std::optional<CompressedAttention> compressed;
    std::optional<Indexer> indexer;
    std::optional<LinearAttention> linear;
    std::optional<Experts> experts;
};

/// Throws InputError if the family is not modelled or a size is missing.
ModelConfig parse_model_config(const StoredJson& config);

/// These three hold for any family. Throws InputError.
DraftLayers drafts_in_config(const StoredJson& config);
bool is_multimodal(const StoredJson& config);
double swiglu_limit_in(const StoredJson& config);

/// Nothing unless the configuration names float16 or bfloat16.
std::optional<DType> dtype_in_config(const StoredJson& config);

}  // namespace cubesim
