#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "traces/observer.hpp"

namespace cubesim::test {

/// Holds a simulation to the order that it promises its observers.
class EventLog final : public Observer {
public:
    void launch_begins(const Launch& launch) override { ends_.assign(launch.groups * launch.members.size(), {}); }
    void work(const Issued& issued, Cycles start, Cycles end, Cause /*cause*/) override { note(issued, start, end); }
    void set(const Issued& issued, Cycles when, SignalId /*signal*/) override { note(issued, when, when); }
    void wait(const Issued& issued, Cycles start, Cycles end, SignalId /*signal*/) override {
        note(issued, start, end);
    }
    void launch_ends(Cycles end, std::size_t /*critical_core*/) override {
        for (const PerPipe<Cycles>& core : ends_) out_of_order += std::ranges::max(core) > end + tolerance ? 1 : 0;
    }

    Cycles last_start = 0;
    Count out_of_order = 0;  ///< events that overlap an earlier one on their pipe, or outlast their launch

private:
    static constexpr Cycles tolerance = 1e-6;

    void note(const Issued& issued, Cycles start, Cycles end) {
        last_start = start;
        if (start < std::exchange(ends_[issued.core][issued.pipe], end) - tolerance) ++out_of_order;
    }

    std::vector<PerPipe<Cycles>> ends_;
};

}  // namespace cubesim::test
