#pragma once

#include <array>

#include "sim/penalties.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// What a chain of work spent its cycles on. Only `Breakdown{}` starts at zero.
class Breakdown {
public:
    Cycles operator[](Cause cause) const { return spent_[static_cast<int>(cause) / 2][static_cast<int>(cause) % 2]; }

    void add(Cycles cycles, Cause cause) {
        static constexpr std::array<Pair, 2> one_of{Pair{1, 0}, Pair{0, 1}};
        const auto index = static_cast<std::size_t>(cause);
        spent_[index / 2] += cycles * one_of[index % 2];
    }

    Penalties penalties;

private:
    /// Causes are written in pairs, as they are copied: the host stalls on a read that is wider than the last write.
    using Pair [[gnu::vector_size(2 * sizeof(Cycles))]] = Cycles;

    std::array<Pair, (all_causes.size() + 1) / 2> spent_;
};

/// A point in time, with the breakdown of the chain of work that leads to it. Whatever waits for a moment inherits that
/// chain, so the last moment of a run holds its critical path.
struct Moment {
    Moment() = default;
    Moment(const Moment& other) : spent(other.spent), cycle(other.cycle) {}
    /// Member by member, since a copy of the whole would read `cycle` together with the padding behind it.
    Moment& operator=(const Moment& other) {
        spent = other.spent;
        cycle = other.cycle;
        return *this;
    }

    void spend(Cycles cycles, Cause cause) {
        cycle += cycles;
        spent.add(cycles, cause);
    }

    /// Becomes the later of the two.
    void join(const Moment& other) {
        if (other.cycle > cycle) *this = other;
    }

    Breakdown spent{};
    Cycles cycle = 0;
};

}  // namespace cubesim
