#pragma once

#include <algorithm>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

/// In ascending order.
inline std::vector<Count> divisors_of(Count number) {
    std::vector<Count> divisors;
    for (Count small = 1; small * small <= number; ++small) {
        if (number % small != 0) continue;
        divisors.push_back(small);
        if (small * small != number) divisors.push_back(number / small);
    }
    std::ranges::sort(divisors);
    return divisors;
}

/// The largest divisor of `number` that is at most `cap`, or 0 if cap is below 1.
inline Count largest_divisor(Count number, Count cap) {
    Count divisor = std::max<Count>(0, std::min(number, cap));
    while (divisor > 0 && number % divisor != 0) --divisor;
    return divisor;
}

inline Count count_divisors(Count number, Count cap) {
    Count count = 0;
    for (Count divisor = 1; divisor <= cap; ++divisor) count += number % divisor == 0 ? 1 : 0;
    return count;
}

}  // namespace cubesim
