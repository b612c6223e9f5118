#pragma once

#include <random>

#include "kernels/plan.hpp"

namespace cubesim {

/// Makes up a plan's inputs. A seed gives the same tensors on every host.
class RandomTensors {
public:
    /// Throws InputError if the host could not hold the plan's tensors.
    RandomTensors(const Plan& plan, std::uint64_t seed);

    /// Plain rows, whatever format the plan reads; absent if the plan has no use for the slot. int8 takes all its
    /// values, and 64-bit integers hold scale words.
    Tensor uniform(const TensorSlot& slot, float lowest, float highest);

private:
    const Plan& plan_;
    std::mt19937_64 generator_;
};

}  // namespace cubesim
