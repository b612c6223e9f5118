#include "traces/trace_scope.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"

namespace cubesim {
namespace {

void list_cores(Timeline& timeline) {
    for (const LaunchActivity& launch : timeline.launches) {
        for (const CoreActivity& core : launch.cores) {
            if (timeline.core_named(core.name) == timeline.cores.size())
                timeline.cores.push_back({core.name, core.group, core.kind});
        }
    }
    std::ranges::sort(timeline.cores, {}, [](const TimelineCore& core) { return std::tie(core.group, core.name); });
}

/// Returns whether the range has any core.
bool trace_range(Timeline& timeline, const CoreRange& range) {
    bool found = false;
    for (TimelineCore& core : timeline.cores) {
        const bool is_member = range.member.empty() || core.name.ends_with('.' + range.member);
        if (is_member && core.group >= range.first && core.group <= range.last) found = core.traced = true;
    }
    return found;
}

void trace_critical_groups(Timeline& timeline) {
    for (const LaunchActivity& launch : timeline.launches)
        trace_range(timeline, {launch.critical_group, launch.critical_group});
}

bool all_cores_fit(const Timeline& timeline) {
    Count slices = 0;
    for (const LaunchActivity& launch : timeline.launches) {
        for (const CoreActivity& core : launch.cores) slices += core.slices;
    }
    return slices <= timeline.options.slice_limit;
}

}  // namespace

void choose_trace_scope(Timeline& timeline) {
    const TraceOptions& options = timeline.options;
    if (options.window.from_us >= timeline.end_us()) {
        throw InputError("the trace's window starts at {} us, but the run ends at {:.1f} us", options.window.from_us,
                         timeline.end_us());
    }
    list_cores(timeline);
    for (const CoreRange& range : options.cores.ranges) {
        if (trace_range(timeline, range)) continue;
        throw InputError("there is no core{}{}{:.60} to trace: this run has {} to {}", range.first,
                         range.member.empty() ? "" : ".", range.member, timeline.cores.front().name,
                         timeline.cores.back().name);
    }
    if (options.cores.critical || options.cores.is_automatic()) trace_critical_groups(timeline);
    if (!options.cores.is_automatic()) return;
    if (all_cores_fit(timeline)) trace_range(timeline, {});
    timeline.cores_dropped = !std::ranges::all_of(timeline.cores, &TimelineCore::traced);
}

}  // namespace cubesim
