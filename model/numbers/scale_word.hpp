// The 64-bit word that tells the chip how to turn an int32 sum into float16 or int8.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "base/numbers/floats.hpp"

namespace cubesim {

struct ScaleWord {
    static constexpr std::uint32_t multiplier_mask = 0xFFFFE000;  // sign, exponent and 10 fraction bits
    static constexpr int shift_position = 32;
    static constexpr int shift_enable_position = 36;
    static constexpr int offset_position = 37;
    static constexpr int offset_width = 9;
    static constexpr int signed_position = 46;
    static constexpr int relu_position = 47;
    static constexpr std::int32_t offset_min = -256;
    static constexpr std::int32_t offset_max = 255;

    std::uint64_t bits = 0;

    constexpr float multiplier() const { return std::bit_cast<float>(field(0, 32) & multiplier_mask); }
    /// With the low bits that the device ignores.
    constexpr float whole_scale() const { return std::bit_cast<float>(field(0, 32)); }
    /// 0 when the pre-shift is off, otherwise 1 to 16.
    constexpr std::uint32_t pre_shift() const {
        return field(shift_enable_position, 1) != 0 ? field(shift_position, 4) + 1 : 0;
    }
    constexpr std::int32_t offset() const {
        constexpr int unused = 32 - offset_width;
        return static_cast<std::int32_t>(field(offset_position, offset_width) << unused) >> unused;
    }
    constexpr bool signed_output() const { return field(signed_position, 1) != 0; }
    /// Read only by the 310P, and only from a per-tensor scale.
    constexpr bool relu() const { return field(relu_position, 1) != 0; }

    /// A scale that was cast to an integer, where its bits were wanted, leaves zero or a subnormal multiplier.
    constexpr bool looks_converted_by_value() const { return bits < binary32::hidden_bit; }

    /// The 310P's library makes a per-tensor word signed before it uses it.
    constexpr ScaleWord as_310p_scalar() const { return {bits | 1ULL << signed_position}; }

    constexpr ScaleWord without_offset() const { return {bits & ~(((1ULL << offset_width) - 1) << offset_position)}; }

    /// The first steps of both conversions: shift and clamp to 16 bits if enabled, round to binary32, multiply.
    constexpr float shifted(std::int32_t sum) const {
        const std::int32_t narrowed = std::clamp<std::int32_t>(sum >> pre_shift(), INT16_MIN, INT16_MAX);
        return static_cast<float>(pre_shift() != 0 ? narrowed : sum);
    }
    constexpr float scaled(std::int32_t sum) const { return shifted(sum) * multiplier(); }

    /// Saturates in either overflow mode, and ignores the offset.
    static constexpr OverflowMode float16_overflow = OverflowMode::saturate;
    static constexpr std::uint16_t to_float16(float scaled) { return Float16::round(scaled, float16_overflow); }

    /// Rounds, clamps to 9 bits and only then adds the offset. The result is a signed or an unsigned byte.
    constexpr std::uint8_t to_int8(float scaled) const {
        constexpr float drops_fraction = 0x1.8p23F;  // adding it rounds a small float to an integer, ties to even
        const float number = scaled == scaled ? scaled : 0.0F;  // NOLINT(misc-redundant-expression): NaN gives 0
        const float clamped = std::clamp<float>(number, offset_min, offset_max);
        const std::int32_t level = static_cast<std::int32_t>((clamped + drops_fraction) - drops_fraction) + offset();
        const std::int32_t lowest = signed_output() ? INT8_MIN : 0;
        return static_cast<std::uint8_t>(std::clamp(level, lowest, lowest + UINT8_MAX));
    }

private:
    constexpr std::uint32_t field(int position, int width) const {
        return static_cast<std::uint32_t>(bits >> position) & (~0U >> (32 - width));
    }
};

/// Cuts a sum toward zero. Keeping 16 bits explains the deviations that were published for one 310P.
constexpr std::int32_t keep_significant_bits(std::int32_t sum, int bits) {
    const auto magnitude = static_cast<std::uint64_t>(sum < 0 ? -std::int64_t{sum} : sum);
    const std::int64_t unit = std::int64_t{1} << std::max(0, static_cast<int>(std::bit_width(magnitude)) - bits);
    return static_cast<std::int32_t>(sum / unit * unit);
}

/// The vendor's three ways of making scale words.
enum class Packer : std::uint8_t {
    host,      ///< aclnnTransQuantParam: keeps all 32 bits of the scale; offset ties go away from zero
    truncate,  ///< V2, and V3 in round mode 0: cuts the scale to 19 bits; offset ties go to even
    nearest,   ///< V3 in round mode 1: rounds the scale to 19 bits
};

ScaleWord pack_scale(Packer packer, float scale, float offset = 0.0F);

/// `offsets` may be empty. The host packer pairs entries by index and pads to a multiple of 16 words unless there is
/// only one. The others broadcast a side of length 1, and throw InputError if the lengths differ otherwise.
std::vector<std::uint64_t> pack_scales(Packer packer, std::span<const float> scales, std::span<const float> offsets);

}  // namespace cubesim
