#pragma once

#include <limits>
#include <map>
#include <tuple>

#include "traces/timeline.hpp"

namespace cubesim {

/// Holds a timeline's slices to their limit, in whatever order they come. The earliest are kept as they are. Work after
/// the cut is run together into summaries, which take up to a tenth of the limit, so the trace still reaches its end.
class SliceStore {
public:
    /// The timeline's scope must have been chosen.
    explicit SliceStore(const Timeline& timeline);

    /// A slice that starts here or later is not kept, so it needs no text.
    double cut_us() const { return cut_us_; }

    void add(Slice slice);
    void move_into(Timeline& timeline);

private:
    struct Summary {
        Count instructions = 0;
        double busy_us = 0;
        double start_us = std::numeric_limits<double>::infinity();
        double end_us = 0;
    };

    void keep_earliest(Count slices);
    void leave_out(const Slice& slice);

    Count limit_;
    double from_us_;
    Count stretches_;  ///< of equal length, each with a summary for every pipe; 0 if the limit has no room for any
    double stretch_us_;
    double cut_us_ = std::numeric_limits<double>::infinity();
    Count omitted_ = 0;
    std::vector<Slice> slices_;
    std::map<std::tuple<std::size_t, Pipe, Count>, Summary> summaries_;  ///< by core, pipe and stretch
};

}  // namespace cubesim
