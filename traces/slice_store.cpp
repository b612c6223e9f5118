#include "traces/slice_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace cubesim {
namespace {

Count room_for_summaries(Count limit) { return limit / 10; }

Count traced_pipes(const Timeline& timeline) {
    Count pipes = 0;
    for (const TimelineCore& core : timeline.cores) {
        if (core.traced)
            pipes += std::ranges::count_if(all_pipes, [&](Pipe pipe) { return has_pipe(core.kind, pipe); });
    }
    return pipes;
}

}  // namespace

SliceStore::SliceStore(const Timeline& timeline)
    : limit_(timeline.options.slice_limit),
      from_us_(timeline.options.window.from_us),
      stretches_(room_for_summaries(limit_) / traced_pipes(timeline)),
      stretch_us_((timeline.end_us() - from_us_) / std::max<Count>(stretches_, 1)) {}

void SliceStore::add(Slice slice) {
    if (slice.start_us >= cut_us_) {
        leave_out(slice);
        return;
    }
    slices_.push_back(std::move(slice));
    // Finding the cut takes a pass over all slices, so some are let in beyond the limit first.
    if (std::ssize(slices_) > limit_ + limit_ / 4) keep_earliest(limit_);
}

void SliceStore::keep_earliest(Count slices) {
    if (std::ssize(slices_) <= slices) return;
    std::vector<double> starts(slices_.size());
    std::ranges::transform(slices_, starts.begin(), &Slice::start_us);
    std::ranges::nth_element(starts, starts.begin() + slices);
    cut_us_ = starts[slices];
    const auto is_late = [&](const Slice& slice) { return slice.start_us >= cut_us_; };
    for (const Slice& slice : slices_) {
        if (is_late(slice)) leave_out(slice);
    }
    std::erase_if(slices_, is_late);
}

void SliceStore::leave_out(const Slice& slice) {
    if (slice.kind == Slice::Kind::work || slice.kind == Slice::Kind::wait) ++omitted_;
    if (slice.kind != Slice::Kind::work || stretches_ == 0) return;
    const auto stretch =
        std::clamp<Count>(static_cast<Count>((slice.start_us - from_us_) / stretch_us_), 0, stretches_ - 1);
    Summary& summary = summaries_[{slice.core, slice.pipe, stretch}];
    ++summary.instructions;
    summary.busy_us += slice.end_us - slice.start_us;
    summary.start_us = std::min(summary.start_us, slice.start_us);
    summary.end_us = std::max(summary.end_us, slice.end_us);
}

void SliceStore::move_into(Timeline& timeline) {
    keep_earliest(limit_);
    if (std::isfinite(cut_us_)) {
        if (stretches_ > 0) keep_earliest(limit_ - room_for_summaries(limit_));
        timeline.cut_us = std::max(cut_us_, from_us_);
    }
    std::ranges::sort(slices_, {}, &Slice::order);
    // A summary is as long as its instructions together, so that a viewer's sums are right.
    Count order = slices_.empty() ? 0 : slices_.back().order;
    for (const auto& [place, summary] : summaries_) {
        slices_.push_back({.core = std::get<0>(place),
                           .pipe = std::get<Pipe>(place),
                           .kind = Slice::Kind::summary,
                           .start_us = summary.end_us - summary.busy_us,
                           .end_us = summary.end_us,
                           .name = "SUMMARY",
                           .detail = fmt::format("{} instructions between {:.3f} and {:.3f} us", summary.instructions,
                                                 summary.start_us, summary.end_us),
                           .order = ++order});
    }
    timeline.slices = std::move(slices_);
    timeline.omitted_slices += omitted_;
}

}  // namespace cubesim
