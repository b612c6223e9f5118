// How cores wait for one another.
#pragma once

#include <optional>
#include <systemc>
#include <vector>

#include "model/isa/cross_flags.hpp"
#include "sim/moment.hpp"

namespace cubesim {

/// A SET on its way to a WAIT. `serial` links the two in a trace.
struct Signal {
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

/// Opens when every group has arrived.
class ChipBarrier {
public:
    explicit ChipBarrier(Count groups) : groups_(groups) {}

    void arrive(std::size_t round, const Signal& signal) {
        if (round == rounds_.size()) rounds_.emplace_back();
        rounds_[round].latest.join(signal);
        if (++rounds_[round].arrived == groups_) opened.notify(sc_core::SC_ZERO_TIME);
    }

    std::optional<Signal> pass(std::size_t round) const {
        return round < rounds_.size() && rounds_[round].arrived == groups_ ? std::optional(rounds_[round].latest)
                                                                           : std::nullopt;
    }

    sc_core::sc_event opened;

private:
    struct Round {
        Signal latest;
        Count arrived = 0;
    };

    Count groups_;
    std::vector<Round> rounds_;
};

}  // namespace cubesim
