#include "device/memory/ranges.hpp"

#include <algorithm>
#include <vector>

namespace cubesim::device {
namespace {

constexpr Count max_view_pieces = 1 << 20;

void join_finest_axis(ViewPieces& view) {
    view.piece += (view.axes.front().size - 1) * view.axes.front().stride;
    view.axes.erase(view.axes.begin());
}

}  // namespace

ViewPieces ViewPieces::of(Pointer start, const Shape& shape, const Shape& strides, Bytes element) {
    ViewPieces view{start, element};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] > 1) view.axes.push_back({strides[axis] * element, shape[axis]});
    }
    std::ranges::sort(view.axes, {}, &Axis::stride);
    while (!view.axes.empty() && view.axes.front().stride <= view.piece) join_finest_axis(view);
    return view;
}

Count ViewPieces::count() const {
    Count pieces = 1;
    for (const Axis& axis : axes) pieces *= axis.size;
    return pieces;
}

Ranges ViewPieces::listed() const {
    ViewPieces view = *this;
    while (view.count() > max_view_pieces) join_finest_axis(view);
    Ranges ranges;
    for (Count index = 0, pieces = view.count(); index < pieces; ++index) {
        Pointer first = start;
        Count rest = index;
        for (const Axis& axis : view.axes) {
            first += rest % axis.size * axis.stride;
            rest /= axis.size;
        }
        ranges.add(range_at(first, view.piece));
    }
    return ranges;
}

}  // namespace cubesim::device
