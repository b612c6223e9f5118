// Turns what the pipes do into a Timeline whose size does not grow with the run.
#pragma once

#include <limits>

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

class Recorder {
public:
    Recorder(const Soc& soc, const Program& program, const Launch& launch, const TimingOptions& options);

    /// The spans of one pipe must come in order, and not overlap.
    void work(int core, Pipe pipe, Cycles start, Cycles end, const Instruction& instruction);
    void flag(int core, Pipe pipe, Slice::Kind kind, Cycles start, Cycles end, const Instruction& instruction,
              Count id);

    Timeline finish(Cycles end);

private:
    void widen_bins();

    const Program& program_;
    double clock_mhz_;
    Count slice_limit_;
    Cycles bin_cycles_ = 16;
    double first_omitted_us_ = std::numeric_limits<double>::infinity();
    Timeline timeline_;
};

}  // namespace cubesim
