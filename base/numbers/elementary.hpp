// exp and ln of a float, in double. They use only IEEE's basic operations, so every host gives the same bits, and they
// have no branches, so loops over them vectorise.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <utility>

#include "base/numbers/floats.hpp"

namespace cubesim {
namespace elementary {

/// ln 2 in two parts. The first is short enough to be multiplied by any exponent exactly.
constexpr double ln2_high = 0x1.62e42fefa4p-1;
constexpr double ln2_low = -0x1.8432a1b0e2634p-43;

template <std::size_t Terms>
constexpr double polynomial(const std::array<double, Terms>& coefficients, double x) {
    return [&]<std::size_t... Steps>(std::index_sequence<Steps...>) {
        double sum = coefficients.back();
        ((sum = sum * x + coefficients[Terms - 2 - Steps]), ...);
        return sum;
    }(std::make_index_sequence<Terms - 1>());
}

/// x = n ln 2 + r, so exp x = 2^n exp r.
struct ReducedArgument {
    double r;
    double two_to_n;
};

constexpr ReducedArgument reduce_for_exp(float x) {
    // Beyond 128 every result is 0 or infinity.
    constexpr auto max_magnitude = std::bit_cast<std::int32_t>(128.0F);
    const auto bits = std::bit_cast<std::int32_t>(x);
    const std::int32_t magnitude = bits & INT32_MAX;
    const std::int32_t is_large = mask_if(magnitude > max_magnitude) & mask_if(magnitude <= int{binary32::infinity});
    const double clamped = std::bit_cast<float>(bits - ((magnitude - max_magnitude) & is_large));

    // Adding `shift` rounds n to an integer, and leaves the exponent field of 2^n in the low bits.
    constexpr double shift = 0x1.8p52 + 1023;
    const double shifted = clamped * (1 / ln2_high) + shift;
    const double n = shifted - shift;
    return {(clamped - n * ln2_high) - n * ln2_low, std::bit_cast<double>(std::bit_cast<std::uint64_t>(shifted) << 52)};
}

/// Taylor's series, in three parts that the host can work on at the same time.
constexpr double exp_near_zero(double r) {
    const double r4 = (r * r) * (r * r);
    const double low = polynomial(std::array{1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24}, r);
    const double middle = polynomial(std::array{1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320}, r);
    const double high = polynomial(std::array{1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600}, r);
    return 1 + r * (low + r4 * (middle + r4 * high));
}

}  // namespace elementary

/// Rounded to float32 or float16, this is the exactly rounded exponential of every input.
constexpr double exp_in_double(float x) {
    const auto [r, two_to_n] = elementary::reduce_for_exp(x);
    return elementary::exp_near_zero(r) * two_to_n;
}

/// Within a few units of a double's last place.
constexpr double ln_in_double(float x) {
    using namespace elementary;
    // x = 2^n m, where m lies within a factor of sqrt 2 of 1. Then ln m = 2 atanh s.
    const std::int64_t bits = std::bit_cast<std::int64_t>(double{x}) & std::numeric_limits<std::int64_t>::max();
    const std::int64_t exponent = (bits - std::bit_cast<std::int64_t>(0x1.6a09e667f3bcdp-1)) >> 52;
    const auto m = std::bit_cast<double>(bits - (exponent << 52));
    const double n = static_cast<std::int32_t>(exponent);
    const double s = (m - 1) / (m + 1);
    constexpr std::array series{2.0,      2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9, 2.0 / 11,
                                2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21};
    const double finite = n * ln2_high + (s * polynomial(series, s * s) + n * ln2_low);
    using Limits = std::numeric_limits<double>;
    const double special = x == 0 ? -Limits::infinity() : x < 0 ? Limits::quiet_NaN() : x;
    return x > 0 && x < Limits::infinity() ? finite : special;
}

/// Toward zero, with the last bit set if anything was lost. Rounding that again, to a narrower type, gives what
/// rounding `value` once would.
constexpr float round_to_odd(double value) {
    const auto nearest = static_cast<float>(value);
    const bool too_far = value < 0 ? nearest < value : nearest > value;
    const bool inexact = nearest < value || nearest > value;
    return std::bit_cast<float>((std::bit_cast<std::uint32_t>(nearest) - too_far) | inexact);
}

}  // namespace cubesim
