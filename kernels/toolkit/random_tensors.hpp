#pragma once

#include <cmath>
#include <random>

#include "kernels/plan.hpp"

namespace cubesim {

/// Made-up scales aim at outputs of about this size.
constexpr float typical_output = 25;

/// The standard deviation of a sum of k products of two uniform bytes.
inline float typical_sum_of_products(Elements k) {
    constexpr float product_deviation = 5461;
    return product_deviation * std::sqrt(static_cast<float>(k));
}

/// Makes up a plan's inputs. A seed gives the same tensors on every host.
class RandomTensors {
public:
    /// Throws InputError if the host could not hold the plan's tensors.
    RandomTensors(const Plan& plan, std::uint64_t seed);

    /// Plain rows, whatever format the plan reads; absent if the plan has no use for the slot. int8 and int4 take
    /// all their values, and 64-bit integers hold scale words.
    Tensor uniform(const TensorSlot& slot, float lowest, float highest);

private:
    const Plan& plan_;
    std::mt19937_64 generator_;
};

}  // namespace cubesim
