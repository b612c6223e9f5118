// Where slices are drawn. Viewers count whole nanoseconds, about two cycles, and nest or drop a slice without length.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "traces/timeline.hpp"

namespace cubesim {

using Nanoseconds = std::int64_t;

inline Nanoseconds nanoseconds(double us) { return std::llround(us * 1e3); }

struct DrawnSlice {
    Nanoseconds start = 0;
    Nanoseconds end = 0;
    std::optional<std::size_t> set;  ///< of a release: the index of the SET that its arrow comes from
};

/// One for each of the timeline's slices. Each is at least a nanosecond long, which it takes from what comes before it
/// on its pipe; none overlaps another, and no arrow points backwards.
std::vector<DrawnSlice> lay_out_slices(const Timeline& timeline);

}  // namespace cubesim
