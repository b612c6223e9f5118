#include "sim/l2_cache.hpp"

#include <algorithm>

namespace cubesim {
namespace {

std::uint64_t key_of(const Address& start) { return static_cast<std::uint64_t>(start.region) << 56 | start.offset; }

}  // namespace

L2Cache::Entry* L2Cache::find(const Address& start) {
    const auto found = by_key_.find(key_of(start));
    if (found == by_key_.end()) return nullptr;
    by_age_.splice(by_age_.end(), by_age_, found->second);
    return &*found->second;
}

bool L2Cache::claim_preloaded(Bytes bytes) {
    if (preloaded_ == 0) return false;
    used_ -= std::min(bytes, preloaded_);
    preloaded_ -= std::min(bytes, preloaded_);
    return true;
}

L2Cache::Entry& L2Cache::add(const Address& start, Bytes bytes) {
    used_ += bytes;
    by_key_.emplace(key_of(start), by_age_.insert(by_age_.end(), {key_of(start), bytes}));
    return by_age_.back();
}

void L2Cache::add_written(Bytes bytes) {
    constexpr Bytes longest_run = 256 * kib;
    used_ += bytes;
    if (by_age_.empty() || !by_age_.back().dirty || by_age_.back().bytes > longest_run)
        by_age_.push_back({.dirty = true});
    by_age_.back().bytes += bytes;
}

Bytes L2Cache::evict() {
    if (used_ > capacity_) claim_preloaded(used_ - capacity_);
    Bytes written_back = 0;
    for (; used_ > capacity_; by_age_.pop_front()) {
        const Entry& oldest = by_age_.front();
        used_ -= oldest.bytes;
        if (oldest.dirty) {
            written_back += oldest.bytes;
        } else {
            by_key_.erase(oldest.key);
        }
    }
    return written_back;
}

}  // namespace cubesim
