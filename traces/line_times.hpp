// The time and the stalls of each line of a program's source, over all cores, whatever a trace's limit leaves out.
#pragma once

#include <map>
#include <tuple>

#include "traces/observer.hpp"

namespace cubesim {

class LineTally {
public:
    void launch_begins(const Launch& launch) { launch_ = &launch; }
    void add(const Issued& issued, Cycles busy, Cycles stalled);

    /// By line, and then by pipe.
    std::vector<LineTime> times(double clock_mhz) const;

private:
    struct Sums {
        double instructions = 0;
        Cycles busy = 0;
        Cycles stalled = 0;
    };

    const Launch* launch_ = nullptr;
    std::map<std::tuple<Count, CoreKind, Pipe>, Sums> sums_;
};

}  // namespace cubesim
