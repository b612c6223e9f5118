#pragma once

#include <array>

#include "sim/penalties.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// A point in time, with what the chain of work that leads to it spent its cycles on. Whatever waits for a moment
/// inherits that chain, so the last moment of a run holds its critical path.
class Moment {
public:
    /// Without causes, this moment and all that follow from it are quicker to work out.
    explicit Moment(bool with_causes) : with_causes_(with_causes) {}
    Moment() = default;
    Moment(const Moment&) = default;
    Moment& operator=(const Moment& other) {
        cycle = other.cycle;
        with_causes_ = other.with_causes_;
        if (with_causes_) {
            spent_ = other.spent_;
            penalties = other.penalties;
        }
        return *this;
    }

    Cycles spent_on(Cause cause) const { return spent_[static_cast<int>(cause) / 2][static_cast<int>(cause) % 2]; }

    void spend(Cycles cycles, Cause cause) {
        static constexpr std::array<Pair, 2> one_of{Pair{1, 0}, Pair{0, 1}};
        const auto index = static_cast<std::size_t>(cause);
        cycle += cycles;
        if (with_causes_) spent_[index / 2] += cycles * one_of[index % 2];
    }

    /// Becomes the later of the two.
    void join(const Moment& other) {
        if (other.cycle > cycle) *this = other;
    }

    Penalties penalties;
    Cycles cycle = 0;

private:
    /// Causes are written in pairs, as they are copied: the host stalls on a read that is wider than the last write.
    using Pair [[gnu::vector_size(2 * sizeof(Cycles))]] = Cycles;

    bool with_causes_ = true;
    std::array<Pair, (all_causes.size() + 1) / 2> spent_{};
};

}  // namespace cubesim
