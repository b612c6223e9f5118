#include "traces/timeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace cubesim {

double Timeline::end_us() const { return std::min(options.window.to_us, launches.back().end_us); }

std::size_t Timeline::core_named(std::string_view name) const {
    return std::ranges::find(cores, name, &TimelineCore::name) - cores.begin();
}

std::string omission_note(const Timeline& timeline) {
    std::vector<std::string> cuts;
    if (timeline.cores_dropped) {
        std::set<Count> groups;
        for (const TimelineCore& core : timeline.cores) {
            if (core.traced) groups.insert(core.group);
        }
        cuts.push_back(fmt::format("down to the cores that finish last, core{} (--trace-cores chooses others)",
                                   fmt::join(groups, " and core")));
    }
    if (timeline.cut_us) {
        cuts.push_back(
            fmt::format("at {:.1f} us, after which it has no single instructions (--trace-window chooses another part)",
                        *timeline.cut_us));
    }
    if (cuts.empty()) return "";
    return fmt::format("to stay within {} slices, the trace is cut {}", timeline.options.slice_limit,
                       fmt::join(cuts, ", and "));
}

}  // namespace cubesim
