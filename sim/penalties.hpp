#pragma once

#include <algorithm>

#include "traces/timing.hpp"

namespace cubesim {

/// Cycles for each Penalty. They only explain a time, so floats will do, and then all are added in one step.
/// Only `Penalties{}` starts at zero.
class Penalties {
public:
    Penalties() = default;
    Penalties(Penalty penalty, Cycles cycles) : cycles_{} {
        cycles_[static_cast<int>(penalty)] = static_cast<float>(cycles);
    }

    Cycles operator[](Penalty penalty) const { return cycles_[static_cast<int>(penalty)]; }
    bool operator==(const Penalties& other) const {
        return std::ranges::all_of(all_penalties, [&](Penalty penalty) { return (*this)[penalty] == other[penalty]; });
    }
    void operator+=(const Penalties& other) { cycles_ += other.cycles_; }

private:
    using Lanes [[gnu::vector_size(4 * sizeof(float))]] = float;
    static_assert(all_penalties.size() <= 4);

    Lanes cycles_;
};

}  // namespace cubesim
