#include "traces/line_times.hpp"

#include <algorithm>

namespace cubesim {

void LineTally::add(const Issued& issued, Cycles busy, Cycles stalled) {
    if (issued.instruction.line == 0) return;
    const CoreKind kind = launch_->members[issued.core % launch_->members.size()];
    const double cores = launch_->groups * std::ranges::count(launch_->members, kind);
    Sums& sums = sums_[{issued.instruction.line, kind, issued.pipe}];
    sums.instructions += busy > 0 ? 1 / cores : 0;
    sums.busy += busy / cores;
    sums.stalled += stalled / cores;
}

std::vector<LineTime> LineTally::times(double clock_mhz) const {
    std::vector<LineTime> all;
    all.reserve(sums_.size());
    for (const auto& [place, sums] : sums_) {
        const auto& [line, kind, pipe] = place;
        all.push_back({line, kind, pipe, sums.instructions, sums.busy / clock_mhz, sums.stalled / clock_mhz});
    }
    return all;
}

}  // namespace cubesim
