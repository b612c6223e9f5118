#include "studies/model/linears.hpp"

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

}  // namespace

std::vector<Linear> linears_of(const ModelConfig& model, const ModelConfig::Layer& layer) {
    Linears linears;
    if (layer.linear_attention) {
        add_attention(linears, model, *model.linear);
    } else if (model.latent) {
        add_attention(linears, model, *model.latent);
    } else {
        add_attention(linears, model, *model.grouped_query);
    }
    if (const auto& indexer = model.indexer; layer.indexer)
        linears.push_back({"self_attn.indexer.wq_b", model.latent->query_rank, indexer->heads * indexer->head_dim});
    if (!layer.experts) {
        add_mlp(linears, model, "mlp", model.intermediate, model.mlp_bias);
        return linears;
    }
    const Experts& experts = *model.experts;
    if (experts.shared_width > 0) add_mlp(linears, model, "mlp." + experts.shared_name, experts.shared_width);
    add_mlp(linears, model, "mlp.experts", experts.width);
    return linears;
}

double float_weights_on_rank(const ModelConfig& model, Count tp) {
    double weights = (model.tied_embeddings ? 1.0 : 2.0) * ceil_div(model.vocabulary, tp) * model.hidden;
    for (const ModelConfig::Layer& layer : model.layers) {
        if (layer.experts) weights += 1.0 * model.experts->count * model.hidden;
        if (const auto& attention = model.latent)
            weights += 1.0 * attention->kv_rank * model.heads / tp * (attention->nope_dim + attention->value_dim);
    }
    return weights;
}

}  // namespace cubesim
