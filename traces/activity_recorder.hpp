#pragma once

#include "traces/observer.hpp"
#include "traces/timeline.hpp"

namespace cubesim {

/// Sums up how busy each pipe is, in bins that widen as the run goes on, so that memory does not grow with it. It also
/// counts the slices that each core has within a window, by which a trace then chooses its cores.
class ActivityRecorder final : public Observer {
public:
    ActivityRecorder(double clock_mhz, const TimeWindow& window) : clock_mhz_(clock_mhz), window_(window) {}

    void launch_begins(const Launch& launch) override;
    void work(const Issued& issued, Cycles start, Cycles end, Cause cause) override;
    void set(const Issued& /*issued*/, Cycles /*when*/, SignalId /*signal*/) override {}
    void wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) override;
    void launch_ends(Cycles end, std::size_t critical_core) override;

    std::vector<LaunchActivity> take() { return std::move(launches_); }

private:
    void count_slices(const Issued& issued, Cycles start, Cycles end, Count slices);
    void widen_bins();

    double clock_mhz_;
    TimeWindow window_;
    Cycles bin_cycles_ = 0;
    std::vector<LaunchActivity> launches_;
};

}  // namespace cubesim
