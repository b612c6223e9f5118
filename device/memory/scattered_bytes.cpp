#include "device/memory/scattered_bytes.hpp"

#include <algorithm>

namespace cubesim::device {

std::optional<ScatteredBytes> ScatteredBytes::of(const ViewPieces& view) {
    constexpr Count max_listed_pieces = 256;
    constexpr Bytes min_listed_piece = 512;
    if (view.count() <= max_listed_pieces || view.piece >= min_listed_piece) return std::nullopt;
    ScatteredBytes bytes;
    bytes.view_ = view;
    bytes.extents_ = {view.piece};
    for (const auto& [stride, size] : view.axes) {
        if (stride < bytes.extents_.back()) return std::nullopt;
        bytes.extents_.push_back((size - 1) * stride + bytes.extents_.back());
    }
    return bytes;
}

std::optional<Range> ScatteredBytes::piece_from(Pointer address) const {
    if (address >= hull().upper()) return std::nullopt;
    Pointer first = view_.start;
    for (std::size_t axis = view_.axes.size(); axis-- > 0 && first < address;) {
        const Bytes stride = view_.axes[axis].stride;
        first += round_down(static_cast<Bytes>(address - first), stride);
        if (address >= first + extents_[axis]) first += stride;
    }
    return range_at(first, view_.piece);
}

bool ScatteredBytes::meets(const Range& range) const {
    const std::optional<Range> piece = piece_from(range.lower());
    return piece && piece->lower() < range.upper();
}

bool ScatteredBytes::meets(const Ranges& ranges) const {
    return std::any_of(ranges.begin(), ranges.end(), [&](const Range& range) { return meets(range); });
}

bool ScatteredBytes::meets(const ScatteredBytes& other) const {
    for (std::optional<Range> own = piece_from(0); own;) {
        const std::optional<Range> next = other.piece_from(own->lower());
        if (!next) break;
        if (next->lower() < own->upper()) return true;
        own = piece_from(next->lower());
    }
    return false;
}

}  // namespace cubesim::device
