// The 16-bit floats. Arithmetic on them is done in float, and is rounded when it is stored.
#pragma once

#include <cstdint>
#include <type_traits>

namespace cubesim::ascendc {

template <int fraction_bits>
class ShortFloat {
public:
    ShortFloat() = default;
    template <class Number, std::enable_if_t<std::is_arithmetic_v<Number> || std::is_enum_v<Number>, int> = 0>
    constexpr ShortFloat(Number value) : bits_(rounded(static_cast<double>(value))) {}
    template <int other_bits>
    constexpr ShortFloat(ShortFloat<other_bits> value) : ShortFloat(static_cast<float>(value)) {}

    constexpr operator float() const {
        const uint32_t sign = static_cast<uint32_t>(bits_ & 0x8000) << 16;
        const uint32_t shifted = static_cast<uint32_t>(bits_ & 0x7FFF) << (23 - fraction_bits);
        if ((bits_ & infinity) == infinity) return __builtin_bit_cast(float, sign | shifted | 0x7F800000U);
        // The product corrects the exponent's bias, also for a subnormal.
        return __builtin_bit_cast(float, sign | shifted) * __builtin_bit_cast(float, (254U - bias) << 23);
    }

    constexpr ShortFloat& operator+=(float other) { return *this = *this + other; }
    constexpr ShortFloat& operator-=(float other) { return *this = *this - other; }
    constexpr ShortFloat& operator*=(float other) { return *this = *this * other; }
    constexpr ShortFloat& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
    static constexpr uint16_t infinity = (2 * bias + 1) << fraction_bits;

    /// To the nearest, and from halfway to even.
    static constexpr uint16_t rounded(double value) {
        const auto bits = __builtin_bit_cast(uint64_t, value);
        const auto sign = static_cast<uint16_t>(bits >> 48 & 0x8000);
        if (value != value) return sign | 0x7FFF;
        const int exponent = static_cast<int>(bits >> 52 & 0x7FF) - 1023 + bias;
        if (exponent > 2 * bias) return sign | infinity;
        const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
        if (dropped > 53) return sign;
        const uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
        const uint64_t kept = (significand + (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
        return static_cast<uint16_t>(sign | (kept + (exponent < 1 ? 0 : (exponent - 1) << fraction_bits)));
    }

    uint16_t bits_;
};

using Half = ShortFloat<10>;
using BFloat16 = ShortFloat<7>;

namespace detail {

template <class T>
T printable(T value) {
    return value;
}
template <int fraction_bits>
double printable(ShortFloat<fraction_bits> value) {
    return value;
}

}  // namespace detail
}  // namespace cubesim::ascendc
