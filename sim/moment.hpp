#pragma once

#include <array>

#include "traces/timing.hpp"

namespace cubesim {

/// A point in time, with what the chain of work that leads to it spent its cycles on. Whatever waits for a moment
/// inherits that chain, so the last moment of a run holds its critical path.
struct Moment {
    Cycles cycle = 0;
    std::array<Cycles, all_causes.size()> spent{};

    void spend(Cycles cycles, Cause cause) {
        cycle += cycles;
        spent[static_cast<std::size_t>(cause)] += cycles;
    }

    /// Becomes the later of the two.
    void join(const Moment& other) {
        if (other.cycle > cycle) *this = other;
    }
};

}  // namespace cubesim
