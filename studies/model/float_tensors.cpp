#include "studies/model/float_tensors.hpp"

#include <fmt/core.h>

namespace cubesim {
namespace {

using FloatTensors = std::vector<FloatTensor>;

FloatTensor rms_norm(const ModelConfig& model, const std::string& name, Elements width) {
    return {name + ".weight", {width}, model.norms_take_bias ? FloatTensor::Kind::rms_norm : FloatTensor::Kind::plain};
}

FloatTensors float_tensors_in(const ModelConfig& model, const GroupedQueryAttention& attention) {
    if (attention.layer_norms)
        return {{"self_attn.q_norm.weight", {model.heads * attention.head_dim}},
                {"self_attn.k_norm.weight", {attention.kv_heads * attention.head_dim}}};
    if (!attention.head_norms) return {};
    return {rms_norm(model, "self_attn.q_norm", attention.head_dim),
            rms_norm(model, "self_attn.k_norm", attention.head_dim)};
}

FloatTensors float_tensors_in(const ModelConfig& model, const LatentAttention& attention) {
    FloatTensors tensors{rms_norm(model, "self_attn.kv_a_layernorm", attention.kv_rank),
                         {"self_attn.kv_b_proj.weight",
                          {model.heads * (attention.nope_dim + attention.value_dim), attention.kv_rank},
                          FloatTensor::Kind::plain,
                          true}};
    if (attention.query_rank > 0) tensors.push_back(rms_norm(model, "self_attn.q_a_layernorm", attention.query_rank));
    return tensors;
}

FloatTensors float_tensors_in(const ModelConfig& model, const Indexer& indexer) {
    return {{"self_attn.indexer.wk.weight", {indexer.head_dim, model.hidden}},
            {"self_attn.indexer.weights_proj.weight", {indexer.heads, model.hidden}},
            {"self_attn.indexer.k_norm.weight", {indexer.head_dim}},
            {"self_attn.indexer.k_norm.bias", {indexer.head_dim}}};
}

void add_compressor(FloatTensors& tensors, const ModelConfig& model, const std::string& name, Elements head_dim,
                    Count ratio) {
    const Elements width = CompressedAttention::overlap(ratio) * head_dim;
    tensors.insert(tensors.end(), {{name + ".ape", {ratio, width}},
                                   {name + ".wkv.weight", {width, model.hidden}},
                                   {name + ".wgate.weight", {width, model.hidden}},
                                   rms_norm(model, name + ".norm", head_dim)});
}

/// What makes `weights` mixing weights of the hyper-connections' streams, with a scale for each kind of weight.
void add_mixer(FloatTensors& tensors, const ModelConfig& model, const std::string& name, Count weights, Count kinds) {
    tensors.insert(tensors.end(), {{name + "_fn", {weights, model.compressed->streams * model.hidden}},
                                   {name + "_base", {weights}},
                                   {name + "_scale", {kinds}}});
}

FloatTensors float_tensors_in(const ModelConfig& model, const CompressedAttention& attention,
                              const ModelConfig::Layer& layer) {
    const Shape by_groups{attention.output_groups * attention.output_rank,
                          model.heads * attention.head_dim / attention.output_groups};
    FloatTensors tensors{{"self_attn.attn_sink", {model.heads}},
                         rms_norm(model, "self_attn.q_norm", attention.query_rank),
                         rms_norm(model, "self_attn.kv_norm", attention.head_dim),
                         {"self_attn.wo_a.weight", by_groups, FloatTensor::Kind::plain, true}};
    for (const char* name : {"hc_attn", "hc_ffn"})
        add_mixer(tensors, model, name, (2 + attention.streams) * attention.streams, 3);
    if (layer.compression > 0)
        add_compressor(tensors, model, "self_attn.compressor", attention.head_dim, layer.compression);
    if (layer.indexer) {
        tensors.push_back({"self_attn.indexer.weights_proj.weight", {model.indexer->heads, model.hidden}});
        add_compressor(tensors, model, "self_attn.indexer.compressor", model.indexer->head_dim, layer.compression);
    }
    return tensors;
}

FloatTensors float_tensors_in(const LinearAttention& attention) {
    return {{"linear_attn.conv1d.weight", {2 * attention.key_width + attention.value_width, 1, attention.kernel_size}},
            {"linear_attn.A_log", {attention.value_heads}},
            {"linear_attn.dt_bias", {attention.value_heads}},
            {"linear_attn.norm.weight", {attention.value_width / attention.value_heads}}};
}

FloatTensors float_tensors_in(const ModelConfig& model, const Experts& experts, bool hashed_routing) {
    FloatTensors tensors{{"mlp.gate.weight", {experts.count, model.hidden}},
                         {"mlp.gate.e_score_correction_bias",
                          {experts.count},
                          experts.router_bias ? FloatTensor::Kind::plain : FloatTensor::Kind::optional}};
    if (hashed_routing)
        tensors.back() = {"mlp.gate.tid2eid", {model.vocabulary, experts.top_k}, FloatTensor::Kind::indices};
    if (experts.shared_gate) tensors.push_back({"mlp.shared_expert_gate.weight", {1, model.hidden}});
    return tensors;
}

DraftLayer deepseek_v4_draft(const ModelConfig& model, const ModelConfig::Layer& layer, Count number) {
    DraftLayer draft{fmt::format("mtp.{}.", number), layer, final_tensors_of(model)};
    for (const char* name : {"enorm", "hnorm"}) draft.joining.push_back(rms_norm(model, name, model.hidden));
    for (const char* name : {"e_proj.weight", "h_proj.weight"})
        draft.joining.push_back({name, {model.hidden, model.hidden}});
    for (FloatTensor& tensor : draft.joining) tensor.name.insert(0, draft.prefix);
    return draft;
}

}  // namespace

std::vector<FloatTensor> float_tensors_of(const ModelConfig& model, const ModelConfig::Layer& layer) {
    FloatTensors tensors{rms_norm(model, "input_layernorm", model.hidden),
                         rms_norm(model, "post_attention_layernorm", model.hidden)};
    const auto add = [&](const FloatTensors& more) { tensors.insert(tensors.end(), more.begin(), more.end()); };
    if (layer.linear_attention) {
        add(float_tensors_in(*model.linear));
    } else if (model.latent) {
        add(float_tensors_in(model, *model.latent));
        if (layer.indexer) add(float_tensors_in(model, *model.indexer));
    } else if (model.compressed) {
        add(float_tensors_in(model, *model.compressed, layer));
    } else {
        add(float_tensors_in(model, *model.grouped_query));
    }
    if (layer.experts) add(float_tensors_in(model, *model.experts, layer.hashed_routing));
    return tensors;
}

std::vector<FloatTensor> final_tensors_of(const ModelConfig& model) {
    FloatTensors tensors{rms_norm(model, "norm", model.hidden)};
    if (model.compressed) add_mixer(tensors, model, "hc_head", model.compressed->streams, 1);
    return tensors;
}

double values_on_rank(std::span<const FloatTensor> tensors, Count tp) {
    double values = 0;
    for (const FloatTensor& tensor : tensors) {
        if (tensor.shape.size() == 2) values += 1.0 * tensor.shape[0] * tensor.shape[1] / (tensor.is_split ? tp : 1);
    }
    return values;
}

std::vector<DraftLayer> draft_layers_of(const ModelConfig& model, const std::string& prefix) {
    const ModelConfig::Layer layer{.experts = model.layers.back().experts,
                                   .indexer = model.indexer && !model.compressed,
                                   .window = model.compressed ? model.layers.back().window : 0};
    const Shape joint{model.hidden, 2 * model.hidden};
    std::vector<DraftLayer> drafts;
    for (Count number = 0; number < model.drafts.appended; ++number) {
        const std::string own = fmt::format("{}layers.{}.", prefix, model.drafts.first + number);
        drafts.push_back({own,
                          layer,
                          {rms_norm(model, own + "enorm", model.hidden),
                           rms_norm(model, own + "hnorm", model.hidden),
                           rms_norm(model, own + "shared_head.norm", model.hidden),
                           {own + "eh_proj.weight", joint}}});
    }
    for (Count number = 0; number < model.drafts.apart; ++number) {
        if (model.compressed) {
            drafts.push_back(deepseek_v4_draft(model, layer, number));
            continue;
        }
        drafts.push_back({fmt::format("mtp.layers.{}.", number),
                          layer,
                          {rms_norm(model, "mtp.pre_fc_norm_embedding", model.hidden),
                           rms_norm(model, "mtp.pre_fc_norm_hidden", model.hidden),
                           rms_norm(model, "mtp.norm", model.hidden),
                           {"mtp.fc.weight", joint}}});
    }
    return drafts;
}

}  // namespace cubesim
