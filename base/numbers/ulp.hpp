// How far apart two elements are, in units in the last place.
#pragma once

#include <cstdint>

#include "base/numbers/dtype.hpp"

namespace cubesim {

/// No count of representable values leads from a number to an infinity or to NaN, so no tolerance covers these two.
constexpr std::int64_t ulps_to_infinity = INT64_MAX - 1;
constexpr std::int64_t ulps_to_nan = INT64_MAX;

/// How many representable values lie between two elements. Zeros of either sign are 0 apart, and so are two NaNs.
std::int64_t ulp_distance(DType dtype, std::uint64_t one, std::uint64_t other);

}  // namespace cubesim
