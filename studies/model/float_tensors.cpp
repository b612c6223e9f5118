#include "studies/model/float_tensors.hpp"

#include <fmt/core.h>

namespace cubesim {
namespace {

using FloatTensors = std::vector<FloatTensor>;

FloatTensor rms_norm(const ModelConfig& model, const std::string& name, Elements width) {
    return {name + ".weight", {width}, model.norms_take_bias ? FloatTensor::Kind::rms_norm : FloatTensor::Kind::plain};
}

FloatTensors float_tensors_in(const ModelConfig& model, const GroupedQueryAttention& attention) {
    if (!attention.head_norms) return {};
    return {rms_norm(model, "self_attn.q_norm", attention.head_dim),
            rms_norm(model, "self_attn.k_norm", attention.head_dim)};
}

FloatTensors float_tensors_in(const ModelConfig& model, const LatentAttention& attention) {
    FloatTensors tensors{
        rms_norm(model, "self_attn.kv_a_layernorm", attention.kv_rank),
        {"self_attn.kv_b_proj.weight", {model.heads * (attention.nope_dim + attention.value_dim), attention.kv_rank}}};
    if (attention.query_rank > 0) tensors.push_back(rms_norm(model, "self_attn.q_a_layernorm", attention.query_rank));
    return tensors;
}

FloatTensors float_tensors_in(const ModelConfig& model, const Indexer& indexer) {
    return {{"self_attn.indexer.wk.weight", {indexer.head_dim, model.hidden}},
            {"self_attn.indexer.weights_proj.weight", {indexer.heads, model.hidden}},
            {"self_attn.indexer.k_norm.weight", {indexer.head_dim}},
            {"self_attn.indexer.k_norm.bias", {indexer.head_dim}}};
}

FloatTensors float_tensors_in(const LinearAttention& attention) {
    return {{"linear_attn.conv1d.weight", {2 * attention.key_width + attention.value_width, 1, attention.kernel_size}},
            {"linear_attn.A_log", {attention.value_heads}},
            {"linear_attn.dt_bias", {attention.value_heads}},
            {"linear_attn.norm.weight", {attention.value_width / attention.value_heads}}};
}

FloatTensors float_tensors_in(const ModelConfig& model, const Experts& experts) {
    FloatTensors tensors{{"mlp.gate.weight", {experts.count, model.hidden}},
                         {"mlp.gate.e_score_correction_bias",
                          {experts.count},
                          experts.router_bias ? FloatTensor::Kind::plain : FloatTensor::Kind::optional}};
    if (experts.shared_gate) tensors.push_back({"mlp.shared_expert_gate.weight", {1, model.hidden}});
    return tensors;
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
    } else {
        add(float_tensors_in(model, *model.grouped_query));
    }
    if (layer.indexer) add(float_tensors_in(model, *model.indexer));
    if (layer.experts) add(float_tensors_in(model, *model.experts));
    return tensors;
}

FloatTensor final_norm_of(const ModelConfig& model) { return rms_norm(model, "norm", model.hidden); }

std::vector<DraftLayer> draft_layers_of(const ModelConfig& model, const std::string& prefix) {
    const ModelConfig::Layer layer{.experts = model.layers.back().experts, .indexer = model.indexer.has_value()};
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
