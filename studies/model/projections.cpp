#include "studies/model/projections.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace cubesim {
namespace {

using Linears = std::vector<Linear>;

void add_attention(Linears& linears, const ModelConfig& model, const GroupedQueryAttention& attention) {
    const Elements query = model.heads * attention.head_dim;
    const Elements key = attention.kv_heads * attention.head_dim;
    linears.push_back(
        {"self_attn.q_proj", model.hidden, attention.output_gate ? 2 * query : query, attention.qkv_bias});
    linears.push_back({"self_attn.k_proj", model.hidden, key, attention.qkv_bias});
    linears.push_back({"self_attn.v_proj", model.hidden, key, attention.qkv_bias});
    linears.push_back({"self_attn.o_proj", query, model.hidden, attention.output_bias});
}

void add_attention(Linears& linears, const ModelConfig& model, const LatentAttention& attention) {
    const Elements query = model.heads * (attention.nope_dim + attention.rope_dim);
    if (attention.query_rank > 0) {
        linears.push_back({"self_attn.q_a_proj", model.hidden, attention.query_rank});
        linears.push_back({"self_attn.q_b_proj", attention.query_rank, query});
    } else {
        linears.push_back({"self_attn.q_proj", model.hidden, query});
    }
    linears.push_back({"self_attn.kv_a_proj_with_mqa", model.hidden, attention.kv_rank + attention.rope_dim});
    linears.push_back({"self_attn.o_proj", model.heads * attention.value_dim, model.hidden});
}

void add_attention(Linears& linears, const ModelConfig& model, const CompressedAttention& attention) {
    linears.push_back({"self_attn.wq_a", model.hidden, attention.query_rank});
    linears.push_back({"self_attn.wkv", model.hidden, attention.head_dim});
    linears.push_back({"self_attn.wq_b", attention.query_rank, model.heads * attention.head_dim});
    linears.push_back({"self_attn.wo_b", attention.output_groups * attention.output_rank, model.hidden});
}

void add_attention(Linears& linears, const ModelConfig& model, const LinearAttention& attention) {
    const Elements qkv = 2 * attention.key_width + attention.value_width;
    if (attention.stored_fused) {
        linears.push_back({"linear_attn.in_proj_qkvz", model.hidden, qkv + attention.value_width});
        linears.push_back({"linear_attn.in_proj_ba", model.hidden, 2 * attention.value_heads, false, true});
    } else {
        linears.push_back({"linear_attn.in_proj_qkv", model.hidden, qkv});
        linears.push_back({"linear_attn.in_proj_z", model.hidden, attention.value_width});
        linears.push_back({"linear_attn.in_proj_b", model.hidden, attention.value_heads, false, true});
        linears.push_back({"linear_attn.in_proj_a", model.hidden, attention.value_heads, false, true});
    }
    linears.push_back({"linear_attn.out_proj", attention.value_width, model.hidden});
}

void add_mlp(Linears& linears, const ModelConfig& model, const std::string& name, Elements width,
             bool has_bias = false) {
    linears.push_back({name + ".gate_proj", model.hidden, width, has_bias});
    linears.push_back({name + ".up_proj", model.hidden, width, has_bias});
    linears.push_back({name + ".down_proj", width, model.hidden, has_bias});
}

/// What tensor parallelism does to a weight.
enum class Cut : std::uint8_t { none, along_n, along_k, by_kv_heads, by_vocabulary };

struct LinearRole {
    std::string_view linear;
    std::string_view projection;
    Place place;
    Cut cut;
};

/// The parts of a fused projection stand together, in the order in which they are joined.
constexpr auto linear_roles = std::to_array<LinearRole>({
    {"self_attn.q_proj", "qkv_proj", Place::attention, Cut::along_n},
    {"self_attn.k_proj", "qkv_proj", Place::attention, Cut::by_kv_heads},
    {"self_attn.v_proj", "qkv_proj", Place::attention, Cut::by_kv_heads},
    {"self_attn.q_a_proj", "fused_qkv_a_proj", Place::attention, Cut::none},
    {"self_attn.kv_a_proj_with_mqa", "fused_qkv_a_proj", Place::attention, Cut::none},
    {"self_attn.q_b_proj", "q_b_proj", Place::attention, Cut::along_n},
    {"self_attn.wq_a", "wq_a", Place::attention, Cut::none},
    {"self_attn.wkv", "wkv", Place::attention, Cut::none},
    {"self_attn.wq_b", "wq_b", Place::attention, Cut::along_n},
    {"self_attn.indexer.wq_b", "indexer.wq_b", Place::attention, Cut::none},
    {"self_attn.wo_b", "wo_b", Place::attention, Cut::along_k},
    {"self_attn.o_proj", "o_proj", Place::attention, Cut::along_k},
    {"linear_attn.in_proj_qkvz", "in_proj_qkvz", Place::attention, Cut::along_n},
    {"linear_attn.in_proj_qkv", "in_proj_qkvz", Place::attention, Cut::along_n},
    {"linear_attn.in_proj_z", "in_proj_qkvz", Place::attention, Cut::along_n},
    {"linear_attn.in_proj_ba", "in_proj_ba", Place::attention, Cut::along_n},
    {"linear_attn.in_proj_b", "in_proj_ba", Place::attention, Cut::along_n},
    {"linear_attn.in_proj_a", "in_proj_ba", Place::attention, Cut::along_n},
    {"linear_attn.out_proj", "out_proj", Place::attention, Cut::along_k},
    {"mlp.gate_proj", "gate_up_proj", Place::dense_mlp, Cut::along_n},
    {"mlp.up_proj", "gate_up_proj", Place::dense_mlp, Cut::along_n},
    {"mlp.down_proj", "down_proj", Place::dense_mlp, Cut::along_k},
    {"mlp.shared_experts.gate_proj", "shared_experts.gate_up_proj", Place::shared_expert, Cut::along_n},
    {"mlp.shared_experts.up_proj", "shared_experts.gate_up_proj", Place::shared_expert, Cut::along_n},
    {"mlp.shared_expert.gate_proj", "shared_experts.gate_up_proj", Place::shared_expert, Cut::along_n},
    {"mlp.shared_expert.up_proj", "shared_experts.gate_up_proj", Place::shared_expert, Cut::along_n},
    {"mlp.shared_experts.down_proj", "shared_experts.down_proj", Place::shared_expert, Cut::along_k},
    {"mlp.shared_expert.down_proj", "shared_experts.down_proj", Place::shared_expert, Cut::along_k},
    {"mlp.experts.gate_proj", "experts.gate_up_proj", Place::routed_experts, Cut::along_n},
    {"mlp.experts.up_proj", "experts.gate_up_proj", Place::routed_experts, Cut::along_n},
    {"mlp.experts.down_proj", "experts.down_proj", Place::routed_experts, Cut::along_k},
    {"lm_head", "lm_head", Place::elsewhere, Cut::by_vocabulary},
    {"blocks.attn.qkv", "the encoder's attn.qkv", Place::encoder, Cut::along_n},
    {"blocks.attn.proj", "the encoder's attn.proj", Place::encoder, Cut::along_k},
    {"blocks.mlp.gate_proj", "the encoder's mlp.gate_up_proj", Place::encoder, Cut::along_n},
    {"blocks.mlp.up_proj", "the encoder's mlp.gate_up_proj", Place::encoder, Cut::along_n},
    {"blocks.mlp.down_proj", "the encoder's mlp.down_proj", Place::encoder, Cut::along_k},
    {"blocks.mlp.fc1", "the encoder's mlp.fc1", Place::encoder, Cut::along_n},
    {"blocks.mlp.fc2", "the encoder's mlp.fc2", Place::encoder, Cut::along_k},
    {"blocks.mlp.linear_fc1", "the encoder's mlp.linear_fc1", Place::encoder, Cut::along_n},
    {"blocks.mlp.linear_fc2", "the encoder's mlp.linear_fc2", Place::encoder, Cut::along_k},
});

/// Null for a linear layer that is not listed. Every rank holds such a one whole.
const LinearRole* role_of(std::string_view linear) {
    const auto* role = std::ranges::find(linear_roles, linear, &LinearRole::linear);
    return role == linear_roles.end() ? nullptr : role;
}

Elements share_of(Elements size, Count ranks, std::string_view what) {
    if (size % ranks != 0)
        throw InputError("{} ranks do not divide {} ({}), so the model does not load at this parallel size", ranks,
                         what, size);
    return size / ranks;
}

Linear cut_for_rank(Linear part, Count ranks, Count kv_heads) {
    constexpr Elements vocabulary_step = 64;
    const LinearRole* role = role_of(part.name);
    switch (role == nullptr ? Cut::none : role->cut) {
        case Cut::none: break;
        case Cut::along_n: part.n = share_of(part.n, ranks, "the outputs of " + part.name); break;
        case Cut::along_k: part.k = share_of(part.k, ranks, "the inputs of " + part.name); break;
        // Where there are fewer KV heads than ranks, several ranks hold the same one.
        case Cut::by_kv_heads:
            part.n = share_of(part.n, kv_heads > 0 ? std::min(ranks, kv_heads) : ranks, "the outputs of " + part.name);
            break;
        case Cut::by_vocabulary: part.n = ceil_div(round_up(part.n, vocabulary_step), ranks); break;
    }
    return part;
}

}  // namespace

std::vector<Linear> linears_of(const ModelConfig& model, const ModelConfig::Layer& layer) {
    Linears linears;
    if (layer.linear_attention) {
        add_attention(linears, model, *model.linear);
    } else if (model.latent) {
        add_attention(linears, model, *model.latent);
    } else if (model.compressed) {
        add_attention(linears, model, *model.compressed);
    } else {
        add_attention(linears, model, *model.grouped_query);
    }
    if (const auto& indexer = model.indexer; layer.indexer) {
        const Elements query_rank = model.latent ? model.latent->query_rank : model.compressed->query_rank;
        linears.push_back({"self_attn.indexer.wq_b", query_rank, indexer->heads * indexer->head_dim});
    }
    if (!layer.experts) {
        add_mlp(linears, model, "mlp", model.intermediate, model.mlp_bias);
        return linears;
    }
    const Experts& experts = *model.experts;
    if (experts.shared_width > 0) add_mlp(linears, model, "mlp." + experts.shared_name, experts.shared_width);
    add_mlp(linears, model, "mlp.experts", experts.width);
    return linears;
}

std::string parallelism_text(const Parallelism& parallel) {
    return fmt::format("tp {}{}{}", parallel.tp, parallel.dp > 1 ? fmt::format(", dp {}", parallel.dp) : "",
                       parallel.ep() > 1 ? fmt::format(", ep {}", parallel.ep()) : "");
}

void require_valid_sizes(const Parallelism& parallel) {
    constexpr Count max_ranks = 4096;
    for (const auto& [name, size] : {std::pair{"tp", parallel.tp}, {"dp", parallel.dp}}) {
        if (size < 1 || size > max_ranks) throw InputError("{} must be from 1 to {}, not {}", name, max_ranks, size);
    }
}

void require_divisible_heads(const ModelConfig& model, const Parallelism& parallel) {
    share_of(model.heads, parallel.tp, "the attention heads");
    if (model.grouped_query && parallel.tp % model.grouped_query->kv_heads != 0)
        share_of(model.grouped_query->kv_heads, parallel.tp, "the KV heads");
    if (model.compressed) share_of(model.compressed->output_groups, parallel.tp, "the groups of heads");
    if (model.linear) {
        share_of(model.linear->key_heads, parallel.tp, "linear attention's key heads");
        share_of(model.linear->value_heads, parallel.tp, "linear attention's value heads");
    }
}

std::vector<FusedLinears> fuse_linears(std::span<const Linear> linears) {
    std::vector<FusedLinears> fused;
    for (const LinearRole& role : linear_roles) {
        const auto linear = std::ranges::find(linears, role.linear, &Linear::name);
        if (linear == linears.end()) continue;
        if (fused.empty() || fused.back().name != role.projection)
            fused.push_back({std::string(role.projection), role.place});
        fused.back().parts.push_back(*linear);
    }
    // A part that has nothing to be fused with, as MLA's q_proj, keeps its own name.
    for (FusedLinears& projection : fused) {
        const std::string& first = projection.parts.front().name;
        if (projection.place == Place::attention && projection.parts.size() == 1)
            projection.name = first.substr(first.find('.') + 1);
    }
    for (const Linear& linear : linears) {
        if (role_of(linear.name) == nullptr) fused.push_back({linear.name, Place::elsewhere, {linear}});
    }
    return fused;
}

bool is_projection_part(std::string_view linear) {
    const LinearRole* role = role_of(linear);
    return role != nullptr && role->place != Place::encoder && role->place != Place::elsewhere;
}

Projection projection_on_rank(const FusedLinears& fused, const Parallelism& parallel, Count kv_heads, Count experts) {
    Projection projection{fused.name, fused.place};
    Count ranks = parallel.tp;
    if (fused.place == Place::routed_experts) {
        // All ranks share the routed experts: each has some of them whole, or a slice of every one.
        projection.groups = share_of(experts + parallel.redundant_experts, parallel.ep(), "the experts");
        ranks = parallel.expert_parallel ? 1 : parallel.tp * parallel.dp;
    }
    for (const Linear& whole : fused.parts) {
        const Linear part = cut_for_rank(whole, ranks, kv_heads);
        projection.k = part.k;
        projection.n += part.n;
        projection.has_bias = projection.has_bias || part.has_bias;
    }
    return projection;
}

}  // namespace cubesim
