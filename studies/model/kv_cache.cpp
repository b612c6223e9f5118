#include "studies/model/kv_cache.hpp"

#include <algorithm>

#include "studies/model/float_tensors.hpp"

namespace cubesim {
namespace {

constexpr double cached_value_bytes = size_of(DType::bfloat16);

/// The keys and values of one token, on one rank. Latent and compressed attention have one head, which no rank splits.
double token_bytes(const ModelConfig& model, Count tp) {
    if (model.latent) return cached_value_bytes * (model.latent->kv_rank + model.latent->rope_dim);
    if (model.compressed) return cached_value_bytes * model.compressed->head_dim;
    return cached_value_bytes * 2 * std::max<Count>(1, model.grouped_query->kv_heads / tp) *
           model.grouped_query->head_dim;
}

/// The convolution's last inputs and a matrix for each value head. Each speculative token has a copy to go back to.
double linear_state_bytes(const LinearAttention& attention, Count tp, Count speculative_tokens) {
    const double inputs = cached_value_bytes * (2 * attention.key_width + attention.value_width) *
                          (attention.kernel_size - 1 + speculative_tokens);
    const double matrices =
        1.0 * size_of(attention.state_dtype) * attention.value_width * attention.key_width / attention.key_heads;
    return (inputs + matrices) / tp * (1 + speculative_tokens);
}

/// A compressor keeps float32 values and scores of the tokens that its next entry is made from.
void add_compressed_entries(KvCache& cache, double entry_bytes, Elements head_dim, Count ratio) {
    const Count overlap = CompressedAttention::overlap(ratio);
    cache.bytes_per_token += entry_bytes / ratio;
    cache.bytes_per_request += 2.0 * size_of(DType::float32) * overlap * head_dim * overlap * ratio;
}

void add_layer(KvCache& cache, const ModelConfig& model, const ModelConfig::Layer& layer, Count tp,
               Count speculative_tokens) {
    if (layer.linear_attention) {
        cache.bytes_per_request += linear_state_bytes(*model.linear, tp, speculative_tokens);
    } else if (layer.window > 0 && layer.window < cache.context) {
        cache.bytes_per_request += token_bytes(model, tp) * layer.window;
    } else {
        cache.bytes_per_token += token_bytes(model, tp);
    }
    if (layer.compression > 0)
        add_compressed_entries(cache, token_bytes(model, tp), model.compressed->head_dim, layer.compression);
    if (!layer.indexer) return;
    const Elements key = model.indexer->head_dim;
    if (layer.compression > 0) {
        add_compressed_entries(cache, key + size_of(DType::float16), key, layer.compression);  // int8, and a scale
    } else {
        cache.bytes_per_token += cached_value_bytes * key;
    }
}

}  // namespace

KvCache kv_cache_in(double free_bytes, const ModelConfig& model, Count tp, Elements context, Count speculative_tokens) {
    KvCache cache{.context = context};
    for (const ModelConfig::Layer& layer : model.layers) add_layer(cache, model, layer, tp, speculative_tokens);
    if (speculative_tokens > 0) {
        for (const DraftLayer& draft : draft_layers_of(model, ""))
            add_layer(cache, model, draft.layer, tp, speculative_tokens);
    }
    const double tokens = free_bytes / (cache.bytes_per_token + cache.bytes_per_request / context);
    cache.tokens = static_cast<Elements>(std::clamp(tokens, 0.0, 0x1p62));
    return cache;
}

}  // namespace cubesim
