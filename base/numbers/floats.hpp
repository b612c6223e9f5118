// float16 and bfloat16 as the device rounds them. Integer arithmetic without branches, so that loops vectorise.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace cubesim {

/// What a cast does with a value that does not fit: A2/A3 default to inf_nan, and the 310P only saturates.
enum class OverflowMode : std::uint8_t { inf_nan, saturate };

namespace binary32 {
constexpr int fraction_bits = 23;
constexpr int exponent_bias = 127;
constexpr std::uint32_t sign_bit = 1U << 31;
constexpr std::uint32_t hidden_bit = 1U << fraction_bits;
constexpr std::uint32_t infinity = 0xFFU << fraction_bits;
}  // namespace binary32

/// Every NaN that arithmetic gives has the same bits. Which operand's a host would pass on depends on its compiler.
inline float with_device_nan(float value) {
    return std::isnan(value) ? std::bit_cast<float>(~binary32::sign_bit) : value;
}

/// All ones or all zeros. A loop that chooses with masks has no branches, and so vectorises.
constexpr std::int32_t mask_if(bool condition) { return -static_cast<std::int32_t>(condition); }

/// value / 2^shift, to nearest with ties to even.
constexpr std::uint32_t shift_right_to_even(std::uint32_t value, std::uint32_t shift) {
    return (value + ((~0U >> (33 - shift)) + ((value >> shift) & 1U))) >> shift;
}

/// A 16-bit float with IEEE's layout.
template <int FractionBits>
struct HalfFloat {
    static constexpr int exponent_bias = (1 << (14 - FractionBits)) - 1;
    static constexpr std::uint32_t sign_bit = 0x8000;
    static constexpr std::uint32_t infinity = (sign_bit - 1) >> FractionBits << FractionBits;
    static constexpr std::uint32_t largest = infinity - 1;
    static constexpr std::uint32_t device_nan = 0x7FFF;

    /// To nearest even, keeping subnormals and the sign of zero. Saturation turns NaN into +0.
    static constexpr std::uint16_t round(float value, OverflowMode mode) {
        const auto bits = std::bit_cast<std::uint32_t>(value);
        const std::uint32_t magnitude = bits & ~binary32::sign_bit;
        const bool saturate = mode == OverflowMode::saturate;
        const std::uint32_t rounded = std::min(round_magnitude(magnitude), saturate ? largest : infinity);
        const std::uint32_t nan = saturate ? 0 : device_nan;
        return magnitude > binary32::infinity ? nan : ((bits >> 16) & sign_bit) | rounded;
    }

    /// Exact.
    static constexpr float widen(std::uint16_t half) {
        const std::uint32_t word = std::uint32_t{half} << 16;
        if constexpr (rebias == 0) return std::bit_cast<float>(word);
        const std::uint32_t fields = (word & ~binary32::sign_bit) >> (16 - dropped_bits);
        const std::uint32_t normal = fields + (rebias << binary32::fraction_bits);
        // A subnormal is the number with the same fraction and the least exponent, less that number's hidden bit.
        constexpr auto min_normal = std::bit_cast<float>((rebias + 1) << binary32::fraction_bits);
        const auto subnormal =
            std::bit_cast<std::uint32_t>(std::bit_cast<float>(normal + binary32::hidden_bit) - min_normal);
        const std::uint32_t finite = fields < binary32::hidden_bit ? subnormal : normal;
        const std::uint32_t magnitude = fields < infinity << dropped_bits ? finite : fields | binary32::infinity;
        return std::bit_cast<float>((word & binary32::sign_bit) | magnitude);
    }

private:
    static constexpr std::uint32_t dropped_bits = binary32::fraction_bits - FractionBits;
    static constexpr std::uint32_t rebias = binary32::exponent_bias - exponent_bias;

    static constexpr std::uint32_t round_magnitude(std::uint32_t magnitude) {
        if constexpr (rebias == 0) return shift_right_to_even(magnitude, dropped_bits);
        // Below the smallest normal exponent, the hidden bit stays in the fraction and more bits are dropped.
        const std::uint32_t exponent = std::min(magnitude >> binary32::fraction_bits, rebias + 1);
        const std::uint32_t significand = magnitude - (exponent << binary32::fraction_bits) + binary32::hidden_bit;
        return shift_right_to_even(significand, std::min(dropped_bits + rebias + 1 - exponent, 31U));
    }
};

using Float16 = HalfFloat<10>;
using BFloat16 = HalfFloat<7>;

constexpr double largest_float16 = Float16::widen(Float16::largest);

}  // namespace cubesim
