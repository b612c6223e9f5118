// Turns what the pipes do into a Timeline whose size does not grow with the run.
#pragma once

#include <limits>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"
#include "traces/observer.hpp"

namespace cubesim {

class Recorder final : public Observer {
public:
    Recorder(const Soc& soc, const Program& program, Count slice_limit)
        : program_(program), clock_mhz_(soc.clock_mhz), slice_limit_(slice_limit) {}

    void launch_begins(const Launch& launch) override;
    void work(const Issued& issued, Cycles start, Cycles end, Cause cause) override;
    void set(const Issued& issued, Cycles when, SignalId signal) override;
    void wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) override;
    void launch_ends(Cycles end, std::size_t critical_core) override;

    Timeline take() { return std::move(timeline_); }

private:
    void add(const Issued& issued, Slice::Kind kind, Cycles start, Cycles end, SignalId signal);
    void widen_bins();

    const Program& program_;
    double clock_mhz_;
    Count slice_limit_;
    bool in_main_launch_ = false;
    Cycles bin_cycles_ = 16;
    double first_omitted_us_ = std::numeric_limits<double>::infinity();
    Timeline timeline_;
};

}  // namespace cubesim
