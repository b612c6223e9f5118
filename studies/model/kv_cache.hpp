// How many tokens of KV cache fit on one rank.
#pragma once

#include "studies/model/config.hpp"

namespace cubesim {

struct KvCache {
    double bytes_per_token = 0;
    double bytes_per_request = 0;  ///< of what stops growing: full windows, and the states of other kinds of attention
    Elements context = 0;
    Elements tokens = 0;  ///< at most, since activations and partly filled blocks take memory too
};

/// With speculative tokens, the draft layers have a cache too.
KvCache kv_cache_in(double free_bytes, const ModelConfig& model, Count tp, Elements context, Count speculative_tokens);

}  // namespace cubesim
