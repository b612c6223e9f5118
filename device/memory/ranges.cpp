#include "device/memory/ranges.hpp"

#include <algorithm>
#include <vector>

namespace cubesim::device {
namespace {

constexpr Count max_view_pieces = 1 << 20;

struct ViewAxis {
    Bytes stride;
    Elements size;
};

}  // namespace

Ranges ranges_of_view(Pointer start, const Shape& shape, const Shape& strides, Bytes element) {
    std::vector<ViewAxis> axes;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) axes.push_back({strides[axis] * element, shape[axis]});
    }
    std::ranges::sort(axes, {}, &ViewAxis::stride);

    // From the finest axis on, those that leave no gap lengthen one piece, and the others repeat it.
    Bytes piece = element;
    Count pieces = 1;
    for (const ViewAxis& axis : axes) pieces *= axis.size;
    auto axis = axes.begin();
    for (; axis != axes.end() && (axis->stride <= piece || pieces > max_view_pieces); ++axis) {
        piece += (axis->size - 1) * axis->stride;
        pieces /= axis->size;
    }
    Ranges ranges;
    for (Count index = 0; index < pieces; ++index) {
        Pointer first = start;
        Count rest = index;
        for (auto outer = axis; outer != axes.end(); ++outer) {
            first += rest % outer->size * outer->stride;
            rest /= outer->size;
        }
        ranges.add(range_at(first, piece));
    }
    return ranges;
}

}  // namespace cubesim::device
