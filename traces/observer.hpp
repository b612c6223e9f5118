// How a simulation tells others what its cores do. Times are cycles since the start of the launch.
#pragma once

#include "model/isa/program.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// An instruction at the place where it runs.
struct Issued {
    std::size_t core;  ///< counts the launch's cores, group by group
    Pipe pipe;
    const Instruction& instruction;
};

/// Numbers the SETs of a launch from 1, and so links each to the WAITs that it releases.
using SignalId = Count;
constexpr SignalId no_signal = 0;

/// Hears the launches one after another. What happens on one pipe comes in the order of time and does not overlap, and
/// a SET comes before its WAIT. Beyond that there is no order, since cores run ahead of one another.
class Observer {
public:
    virtual ~Observer() = default;

    virtual void launch_begins(const Launch& launch) = 0;
    virtual void work(const Issued& issued, Cycles start, Cycles end, Cause cause) = 0;
    virtual void set(const Issued& issued, Cycles when, SignalId signal) = 0;
    /// The pipe stood idle: for a flag, or with `no_signal` at a barrier or for the unit flag.
    virtual void wait(const Issued& issued, Cycles start, Cycles end, SignalId signal) = 0;
    /// The critical core is the one that finished last.
    virtual void launch_ends(Cycles end, std::size_t critical_core) = 0;
};

}  // namespace cubesim
