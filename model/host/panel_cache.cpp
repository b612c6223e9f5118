#include "model/host/panel_cache.hpp"

#include <utility>

namespace cubesim {
namespace {

constexpr Bytes slab_bytes = 8 * mib;

/// So much stays in the host's caches. More costs a trip to memory, so it is kept only as far as keeping has paid, or
/// once it is asked for again.
constexpr Bytes max_bytes_at_first_sight = 4 * mib;
constexpr Bytes max_panel_cache_bytes = 64 * mib;
constexpr std::size_t max_known_panels = 1 << 16;

/// Fresh pages take longer to come by than to fill, so a thread keeps a few slabs for its next call.
thread_local std::vector<ByteBuffer> spare_slabs;
constexpr std::size_t max_spare_slabs = 5;

}  // namespace

PanelCache::~PanelCache() {
    for (; !slabs_.empty() && spare_slabs.size() < max_spare_slabs; slabs_.pop_back())
        spare_slabs.push_back(std::move(slabs_.back()));
}

PanelCache::Panel* PanelCache::find(Side side, const OperandView& view) {
    const std::scoped_lock lock(mutex_);
    auto& [panels, reused] = sides_[static_cast<std::size_t>(side)];
    if (panels.size() == max_known_panels && !panels.contains(view)) return nullptr;
    const auto [place, is_new] = panels.try_emplace(view);
    Panel& panel = place->second;
    const Bytes size = round_up(panel_bytes(side, view), dot_row_bytes);
    if (!is_new) reused += size;
    if (panel.bytes == nullptr && (!is_new || used_ < max_bytes_at_first_sight + 4 * reused))
        panel.bytes = allocate(size);
    return panel.bytes != nullptr ? &panel : nullptr;
}

std::byte* PanelCache::allocate(Bytes size) {
    const Bytes end = std::ssize(slabs_) * slab_bytes;
    if (used_ + size > end) {
        if (end == max_panel_cache_bytes) return nullptr;
        used_ = end;
        if (spare_slabs.empty()) spare_slabs.emplace_back(slab_bytes);
        slabs_.push_back(std::move(spare_slabs.back()));
        spare_slabs.pop_back();
    }
    return slabs_.back().data() + std::exchange(used_, used_ + size) % slab_bytes;
}

}  // namespace cubesim
