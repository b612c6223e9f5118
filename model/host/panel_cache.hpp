// The panels of one call's inputs. Many blocks of the output read the same one, which is then packed only once.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/host/byte_buffer.hpp"
#include "model/host/panel.hpp"

namespace cubesim {

/// Threads may share it.
class PanelCache {
public:
    struct Panel {
        std::byte* bytes = nullptr;
        std::once_flag packing;
        std::atomic<bool> is_packed = false;
    };

    PanelCache() = default;
    PanelCache(const PanelCache&) = delete;
    PanelCache& operator=(const PanelCache&) = delete;
    ~PanelCache();

    /// The place of this view's panel, or null if it is not to be kept. The view's bytes must never change.
    Panel* find(Side side, const OperandView& view);

private:
    struct Hash {
        std::size_t operator()(const OperandView& view) const { return std::hash<const void*>()(view.stored.start); }
    };

    struct Known {
        std::unordered_map<OperandView, Panel, Hash> panels;
        Bytes reused = 0;
    };

    std::byte* allocate(Bytes size);

    std::mutex mutex_;
    std::array<Known, 2> sides_;
    std::vector<ByteBuffer> slabs_;
    Bytes used_ = 0;  ///< of all slabs
};

}  // namespace cubesim
