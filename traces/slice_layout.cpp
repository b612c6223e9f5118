#include "traces/slice_layout.hpp"

#include <algorithm>
#include <limits>

namespace cubesim {
namespace {

std::optional<std::size_t> index_of_set(const std::vector<Slice>& slices, Count order) {
    const auto set = std::ranges::lower_bound(slices, order, {}, &Slice::order);
    if (set == slices.end() || set->order != order || set->kind != Slice::Kind::set) return std::nullopt;
    return set - slices.begin();
}

}  // namespace

std::vector<DrawnSlice> lay_out_slices(const Timeline& timeline) {
    const std::vector<Slice>& slices = timeline.slices;
    std::vector<DrawnSlice> drawn;
    drawn.reserve(slices.size());
    for (const Slice& slice : slices)
        drawn.push_back(
            {nanoseconds(slice.start_us), nanoseconds(slice.end_us), index_of_set(slices, slice.set_order)});

    // Going backwards, each slice makes way for the next on its pipe, and a SET for its release.
    PerPipe<Nanoseconds> no_limits;
    no_limits.fill(std::numeric_limits<Nanoseconds>::max());
    std::vector next_starts(timeline.cores.size(), no_limits);
    Nanoseconds earliest = 0;
    for (std::size_t index = slices.size(); index-- > 0;) {
        DrawnSlice& slice = drawn[index];
        Nanoseconds& next_start = next_starts[slices[index].core][slices[index].pipe];
        slice.end = std::min(slice.end, next_start);
        slice.start = std::min(slice.start, slice.end - 1);
        next_start = slice.start;
        if (slice.set) drawn[*slice.set].end = std::min(drawn[*slice.set].end, slice.end);
        earliest = std::min(earliest, slice.start);
    }
    // Viewers drop what lies before time zero.
    for (DrawnSlice& slice : drawn) {
        slice.start -= earliest;
        slice.end -= earliest;
    }
    return drawn;
}

}  // namespace cubesim
