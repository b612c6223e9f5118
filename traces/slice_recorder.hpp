#pragma once

#include <span>
#include <unordered_map>

#include "traces/line_times.hpp"
#include "traces/observer.hpp"
#include "traces/slice_store.hpp"

namespace cubesim {

/// Turns the work and the waits of the traced cores into slices. It listens to a repeat of the run that the timeline's
/// activity was recorded from, since only the end of a run tells which cores are critical.
class SliceRecorder final : public Observer {
public:
    /// The timeline's scope must have been chosen. It gets its slices when the last launch ends.
    SliceRecorder(Timeline& timeline, double clock_mhz, std::span<const Region> regions)
        : timeline_(timeline), clock_mhz_(clock_mhz), regions_(regions), store_(timeline) {}

    void launch_begins(const Launch& launch) override;
    void work(const Issued& issued, Cycles start, Cycles end, Cause cause) override;
    void set(const Issued& issued, Cycles when, SignalId signal) override;
    void wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) override;
    void launch_ends(Cycles end, std::size_t critical_core) override;

private:
    struct Work {
        std::string_view mnemonic;
        Cause cause = Cause::scalar;
        Cycles end = -1;
    };

    /// A SET has no length, so it is drawn only once it turns out to end a wait.
    struct Set {
        Slice slice;
        Instruction instruction;
        std::optional<Work> after;  ///< the work whose end it announces
        bool drawn = false;
    };

    double microseconds(Cycles cycle) const { return timeline_.launches[launch_].start_us + cycle / clock_mhz_; }
    std::optional<Slice> slice_for(const Issued& issued, Slice::Kind kind, Cycles start, Cycles end);
    void note_start(const Issued& issued, Cycles when);
    std::string reason_for(const Issued& issued, const Set* set) const;
    void add_arrow(Set& set, const Slice& wait);

    Timeline& timeline_;
    double clock_mhz_;
    std::span<const Region> regions_;
    SliceStore store_;
    LineTally lines_;
    Count last_order_ = 0;

    std::size_t launch_ = 0;
    std::vector<std::size_t> timeline_cores_;  ///< for each core of the launch
    std::vector<bool> started_;
    std::vector<PerPipe<Work>> last_work_;
    std::unordered_map<SignalId, Set> sets_;
    double sets_cut_us_ = std::numeric_limits<double>::infinity();  ///< none in `sets_` is later
};

}  // namespace cubesim
