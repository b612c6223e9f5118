// How cores wait for one another.
#pragma once

#include <systemc>

#include "model/isa/cross_flags.hpp"
#include "sim/moment.hpp"

namespace cubesim {

/// A SET on its way to a WAIT. `serial` links the two in a trace. It fills two lines of the host's cache.
struct alignas(64) Signal {
    Moment moment;
    Count serial = 0;

    void join(const Signal& other) {
        if (other.moment.cycle > moment.cycle) *this = other;
    }
};

/// Between a cube core and its vector cores.
struct GroupFlags {
    explicit GroupFlags(std::size_t members) : counters(members) {}

    CrossFlags<Signal> counters;
    sc_core::sc_event changed;
};

/// Among all cores of one kind.
struct ChipFlags {
    ChipBarriers<Signal> barriers;
    sc_core::sc_event opened;
};

}  // namespace cubesim
