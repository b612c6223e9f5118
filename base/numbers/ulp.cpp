#include "base/numbers/ulp.hpp"

#include <algorithm>
#include <cmath>

#include "base/numbers/elements.hpp"

namespace cubesim {

std::int64_t ulp_distance(DType dtype, std::uint64_t one, std::uint64_t other) {
    if (one == other) return 0;
    if (holds_scale_words(dtype))
        return static_cast<std::int64_t>(std::min({one - other, other - one, std::uint64_t{ulps_to_infinity - 1}}));
    const double first = value_of(dtype, one);
    const double second = value_of(dtype, other);
    if (!is_float(dtype)) return std::llabs(std::llround(first - second));
    if (std::isnan(first) || std::isnan(second)) return std::isnan(first) == std::isnan(second) ? 0 : ulps_to_nan;
    if (std::isinf(first) || std::isinf(second)) return ulps_to_infinity;
    const std::uint64_t sign = std::uint64_t{1} << (row_of(dtype).bits - 1);
    const auto place = [&](std::uint64_t bits) {
        return static_cast<std::int64_t>(bits & (sign - 1)) * ((bits & sign) != 0 ? -1 : 1);
    };
    return std::abs(place(one) - place(other));
}

}  // namespace cubesim
