// The three steps of the 310P planner (the vendor calls this core v200), and the number theory that they share.
#pragma once

#include <bit>
#include <vector>

#include "kernels/quant_matmul/tilers/divisors.hpp"
#include "kernels/quant_matmul/tilers/plan.hpp"

namespace cubesim {

constexpr Fractals sum_fractals_in_l0c = 256;

/// A count padded so that it has many divisors.
inline Count padded_to_power_of_two(Count count) {
    return count < 16 ? count : static_cast<Count>(std::bit_ceil<std::uint64_t>(std::max<Count>(count, 32)));
}

/// Two divisors of `number`: the next above `pivot` if one is within `cap`, then those from the pivot down.
inline std::vector<Count> divisors_near(Count number, Count pivot, Count cap) {
    std::vector<Count> found;
    for (Count divisor = pivot + 1; divisor <= cap && found.empty(); ++divisor) {
        if (number % divisor == 0) found.push_back(divisor);
    }
    for (Count divisor = std::min(pivot, number); divisor >= 1 && found.size() < 2; --divisor) {
        if (number % divisor == 0) found.push_back(divisor);
    }
    return found;
}

inline std::vector<Count> two_largest_divisors(Count number, Count cap) { return divisors_near(number, cap, cap); }

struct V200Cores {
    CoreShare share;
    Fractals n_block_hint = 0;  ///< above 0 if the estimate relied on keeping this much of x2 in L1
};

V200Cores choose_v200_cores(const TilerCase& problem);

/// Sets the L0 block and db_l0c.
void choose_v200_block(const TilerCase& problem, const V200Cores& cores, TilerPlan& plan);

/// Load instructions that one MMAD of the plan's block needs.
inline Count loads_per_mmad(const TilerPlan& plan) {
    return (plan.n_l0 > 1 ? plan.k_l0 : 1) + (plan.k_l0 > 1 ? plan.m_l0 : 1);
}

/// Sets the L1 tiles and their buffers.
void choose_v200_tiles(const TilerCase& problem, const CoreShare& share, TilerPlan& plan);

}  // namespace cubesim
