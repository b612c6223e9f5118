#include "model/host/lane_casts.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "base/numbers/elements.hpp"
#include "model/host/avx2.hpp"

namespace cubesim {
namespace {

#ifdef __x86_64__
/// Returns how many it has rounded: a multiple of eight.
[[CUBESIM_AVX2]] Elements round_by_eights(std::byte* dst, const std::byte* src, Elements count, OverflowMode mode) {
    const bool saturate = mode == OverflowMode::saturate;
    const __m256 highest = _mm256_set1_ps(Float16::widen(saturate ? Float16::largest : Float16::infinity));
    const __m256 for_nan = _mm256_set1_ps(Float16::widen(saturate ? 0 : Float16::device_nan));
    Elements done = 0;
    for (; done + 8 <= count; done += 8) {
        const __m256 values = _mm256_loadu_ps(reinterpret_cast<const float*>(src) + done);
        const __m256 clamped = _mm256_min_ps(_mm256_max_ps(values, -highest), highest);
        const __m256 numbers = _mm256_blendv_ps(clamped, for_nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
        store(dst, done / 8, _mm256_cvtps_ph(numbers, _MM_FROUND_TO_NEAREST_INT));
    }
    return done;
}

/// Returns how many it has widened: a multiple of eight.
[[CUBESIM_AVX2]] Elements widen_by_eights(std::byte* dst, const std::byte* src, Elements count) {
    Elements done = 0;
    for (; done + 8 <= count; done += 8) {
        const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(src) + done / 8);
        _mm256_storeu_ps(reinterpret_cast<float*>(dst) + done, _mm256_cvtph_ps(halves));
    }
    return done;
}

/// To the nearest signed integer, with ties to even. Returns how many it has rounded: a multiple of eight.
template <class Integer>
[[CUBESIM_AVX2]] Elements round_to_integers_by_eights(std::byte* dst, const std::byte* src, Elements count) {
    Elements done = 0;
    for (; done + 8 <= count; done += 8) {
        const __m256 values = _mm256_loadu_ps(reinterpret_cast<const float*>(src) + done);
        const __m256 numbers = _mm256_and_ps(values, _mm256_cmp_ps(values, values, _CMP_ORD_Q));
        // The host gives INT32_MIN for whatever is out of range.
        const __m256 too_large = _mm256_cmp_ps(numbers, _mm256_set1_ps(0x1p31F), _CMP_GE_OQ);
        const __m256i whole = _mm256_xor_si256(_mm256_cvtps_epi32(numbers), _mm256_castps_si256(too_large));
        const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
        if constexpr (sizeof(Integer) == 4) store_256(dst + done * sizeof(Integer), whole);
        if constexpr (sizeof(Integer) == 2) store(dst, done / 8, words);
        if constexpr (sizeof(Integer) == 1) store(dst, done / 8, _mm_cvtsi128_si64(_mm_packs_epi16(words, words)));
    }
    return done;
}
#else
template <class Integer>
Elements round_to_integers_by_eights(std::byte*, const std::byte*, Elements) {
    return 0;
}
Elements round_by_eights(std::byte*, const std::byte*, Elements, OverflowMode) { return 0; }
Elements widen_by_eights(std::byte*, const std::byte*, Elements) { return 0; }
#endif

/// The host's conversion makes a signalling NaN quiet, so this one does too.
float widen_quietly(std::uint16_t half) {
    constexpr std::uint16_t quiet_bit = 0x200;
    return Float16::widen((half & ~Float16::sign_bit) > Float16::infinity ? half | quiet_bit : half);
}

/// The pointers are parameters, and not captures, so that the compiler knows that no store changes them.
template <class From, class Function>
void convert_each(std::byte* dst, const std::byte* src, Elements count, Function function) {
#pragma omp simd
    for (Elements lane = 0; lane < count; ++lane) store(dst, lane, function(load<From>(src, lane)));
}

template <class From, class Function>
void convert_lanes(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Function function) {
    vectorised(isa, [=] { convert_each<From>(dst, src, count, function); });
}

/// Rounds a magnitude below 2^31, given as its bits.
template <Rounding Mode>
std::int32_t round_magnitude(std::int32_t bits, bool negative) {
    const auto magnitude = std::bit_cast<float>(bits);
    if constexpr (Mode == Rounding::even) {
        // From 2^23 up a float has no fraction, so adding that much rounds a smaller one.
        constexpr auto first_whole = std::bit_cast<std::int32_t>(0x1p23F);
        const auto shift = std::bit_cast<float>(first_whole & mask_if(bits < first_whole));
        return static_cast<std::int32_t>((magnitude + shift) - shift);
    }
    const auto whole = static_cast<std::int32_t>(magnitude);
    const float rest = magnitude - static_cast<float>(whole);
    if constexpr (Mode == Rounding::away) return whole + int{rest >= 0.5F};
    if constexpr (Mode == Rounding::trunc) return whole;
    return whole + (int{rest > 0} & int{negative == (Mode == Rounding::floor)});
}

template <class Integer, Rounding Mode>
Integer round_to_integer(float value) {
    using Limits = std::numeric_limits<Integer>;
    constexpr auto too_large = std::bit_cast<std::int32_t>(0x1p31F);
    const auto bits = std::bit_cast<std::int32_t>(value);
    const std::int32_t unsigned_bits = bits & INT32_MAX;
    const std::int32_t number = unsigned_bits & mask_if(unsigned_bits <= std::int32_t{binary32::infinity});
    const std::int32_t sign = bits >> 31;
    const std::int32_t whole = round_magnitude<Mode>(std::min(number, too_large - 1), bits < 0);
    const std::int32_t rounded = (whole ^ sign) - sign;
    if constexpr (sizeof(Integer) < sizeof(std::int32_t))
        return static_cast<Integer>(
            std::min<std::int32_t>(std::max<std::int32_t>(rounded, Limits::min()), Limits::max()));
    const std::int32_t saturates = mask_if(number >= too_large);
    return static_cast<Integer>((rounded & ~saturates) | ((INT32_MAX ^ sign) & saturates));
}

template <class Integer>
void round_lanes(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Rounding rounding) {
    const bool has_instruction = isa != HostIsa::portable && rounding == Rounding::even && std::is_signed_v<Integer>;
    const Elements done = has_instruction ? round_to_integers_by_eights<Integer>(dst, src, count) : 0;
    if (done == count) return;
    const auto with = [&]<Rounding Mode>() {
        convert_lanes<float>(isa, dst + done * sizeof(Integer), src + done * float_bytes, count - done,
                             [](float x) { return round_to_integer<Integer, Mode>(x); });
    };
    switch (rounding) {
        case Rounding::odd:
        case Rounding::even: return with.template operator()<Rounding::even>();
        case Rounding::away: return with.template operator()<Rounding::away>();
        case Rounding::floor: return with.template operator()<Rounding::floor>();
        case Rounding::ceil: return with.template operator()<Rounding::ceil>();
        case Rounding::trunc: return with.template operator()<Rounding::trunc>();
    }
}

/// Lanes go through int8, in pieces that stay in cache. `dst` may be `src`.
void round_to_int4(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Rounding rounding) {
    std::array<std::byte, 1024> bytes;
    for (Elements done = 0; done < count; done += std::ssize(bytes)) {
        const Elements lanes = std::min(std::ssize(bytes), count - done);
        round_lanes<std::int8_t>(isa, bytes.data(), src + done * float_bytes, lanes, rounding);
        convert_lanes<std::uint16_t>(isa, dst + done / 2, bytes.data(), lanes / 2, [](std::uint16_t pair) {
            const auto nibble = [](std::int8_t value) { return std::clamp<std::int8_t>(value, -8, 7) & 0xF; };
            return static_cast<std::uint8_t>(nibble(pair) | nibble(pair >> 8) << 4);
        });
    }
}

void widen_int4(HostIsa isa, std::byte* dst, const std::byte* src, Elements count) {
    convert_lanes<std::int8_t>(isa, dst, src, count / 2, [](std::int8_t pair) {
        const auto bits_of = [](int value) {
            return std::uint64_t{std::bit_cast<std::uint32_t>(static_cast<float>(value))};
        };
        return bits_of(static_cast<std::int8_t>(pair << 4) >> 4) | bits_of(pair >> 4) << 32;
    });
}

/// BFloat16::round() in fewer steps. A carry out of the fraction raises the exponent, up to that of infinity.
void round_to_bfloat16(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, OverflowMode mode) {
    if (mode == OverflowMode::saturate) {
        return convert_lanes<float>(isa, dst, src, count, [](float value) {
            constexpr float largest = BFloat16::widen(BFloat16::largest);
            const float number = std::isnan(value)  ? 0
                                 : value > largest  ? largest
                                 : value < -largest ? -largest
                                                    : value;
            return static_cast<std::uint16_t>(shift_right_to_even(std::bit_cast<std::uint32_t>(number), 16));
        });
    }
    convert_lanes<float>(isa, dst, src, count, [](float value) {
        const std::uint32_t rounded = shift_right_to_even(std::bit_cast<std::uint32_t>(value), 16);
        return static_cast<std::uint16_t>(std::isnan(value) ? BFloat16::device_nan : rounded);
    });
}

/// A float's magnitude in another rounding, given that rounded to even. widen() gives the number that bits stand for.
template <class Exact, class Widen>
std::uint32_t rounded_otherwise(Exact value, std::uint32_t nearest, Rounding rounding, Widen widen) {
    const Exact magnitude = std::fabs(value);
    const std::uint32_t below = nearest - std::uint32_t{widen(nearest) > magnitude};
    const std::uint32_t inexact = widen(nearest) != magnitude;
    const std::uint32_t tie = magnitude - widen(below) == widen(below + 1) - magnitude;
    const std::uint32_t outwards = rounding == (value < 0 ? Rounding::floor : Rounding::ceil);
    if (rounding == Rounding::even) return nearest;
    if (rounding == Rounding::away) return std::max(nearest, below + tie);
    return rounding == Rounding::odd ? below | inexact : below + (inexact & outwards);
}

template <class Half>
void round_halves_otherwise(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Rounding rounding,
                            OverflowMode mode) {
    const std::uint32_t highest = mode == OverflowMode::saturate ? Half::largest : Half::infinity;
    const std::uint32_t for_nan = Half::round(NAN, mode);
    convert_lanes<float>(isa, dst, src, count, [=](float value) {
        const std::uint32_t nearest = Half::round(value, OverflowMode::inf_nan);
        const std::uint32_t magnitude = rounded_otherwise(value, nearest & ~Half::sign_bit, rounding,
                                                          [](std::uint32_t bits) { return Half::widen(bits); });
        const std::uint32_t number = (nearest & Half::sign_bit) | std::min(magnitude, highest);
        return static_cast<std::uint16_t>(std::isnan(value) ? for_nan : number);
    });
}

float whole_float(float value, Rounding rounding) {
    switch (rounding) {
        case Rounding::away: return std::round(value);
        case Rounding::floor: return std::floor(value);
        case Rounding::ceil: return std::ceil(value);
        case Rounding::trunc: return std::trunc(value);
        default: return std::nearbyint(value);
    }
}

/// `Exact` holds each integer of the source's type.
template <class Exact>
std::uint32_t integer_as_float(Exact value, Rounding rounding) {
    const auto nearest = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const auto widen = [](std::uint32_t bits) -> Exact { return std::bit_cast<float>(bits); };
    return (nearest & binary32::sign_bit) | rounded_otherwise(value, nearest & ~binary32::sign_bit, rounding, widen);
}

}  // namespace

void round_to_whole_floats(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, Rounding rounding) {
    convert_lanes<float>(isa, dst, src, count,
                         [=](float value) { return with_device_nan(whole_float(value, rounding)); });
}

void cast_wide_lanes(std::byte* dst, DType to, const std::byte* src, DType from, Elements count, Rounding rounding) {
    if (from == DType::int32 && to == DType::float32)
        return convert_each<std::int32_t>(dst, src, count, [=](double x) { return integer_as_float(x, rounding); });
    for (Elements lane = 0; lane < count; ++lane) {
        const long double value = is_float(from)
                                      ? static_cast<long double>(whole_float(load<float>(src, lane), rounding))
                                      : integer_of(from, load_bits(from, src, lane));
        store_bits(to, dst, lane, is_float(to) ? integer_as_float(value, rounding) : nearest_integer(to, value));
    }
}

void round_to_float16(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, OverflowMode mode) {
    for (Elements i = isa == HostIsa::portable ? 0 : round_by_eights(dst, src, count, mode); i < count; ++i)
        store(dst, i, Float16::round(load<float>(src, i), mode));
}

void widen_lanes(HostIsa isa, std::byte* dst, const std::byte* src, DType from, Elements count) {
    const auto to_float = [](auto x) { return static_cast<float>(x); };
    switch (from) {
        case DType::int4: return widen_int4(isa, dst, src, count);
        case DType::uint8: return convert_lanes<std::uint8_t>(isa, dst, src, count, to_float);
        case DType::int8: return convert_lanes<std::int8_t>(isa, dst, src, count, to_float);
        case DType::int16: return convert_lanes<std::int16_t>(isa, dst, src, count, to_float);
        case DType::int32: return convert_lanes<std::int32_t>(isa, dst, src, count, to_float);
        case DType::bfloat16:
            return convert_lanes<std::uint16_t>(isa, dst, src, count, [](auto x) { return BFloat16::widen(x); });
        case DType::float16:
            for (Elements i = isa == HostIsa::portable ? 0 : widen_by_eights(dst, src, count); i < count; ++i)
                store(dst, i, widen_quietly(load<std::uint16_t>(src, i)));
            return;
        default: std::memmove(dst, src, count * float_bytes);
    }
}

void narrow_lanes(HostIsa isa, std::byte* dst, DType to, const std::byte* src, Elements count, Rounding rounding,
                  OverflowMode mode) {
    if (rounding != Rounding::even && is_float(to)) {
        const auto round = to == DType::float16 ? round_halves_otherwise<Float16> : round_halves_otherwise<BFloat16>;
        return round(isa, dst, src, count, rounding, mode);
    }
    switch (to) {
        case DType::int4: return round_to_int4(isa, dst, src, count, rounding);
        case DType::uint8: return round_lanes<std::uint8_t>(isa, dst, src, count, rounding);
        case DType::int8: return round_lanes<std::int8_t>(isa, dst, src, count, rounding);
        case DType::int16: return round_lanes<std::int16_t>(isa, dst, src, count, rounding);
        case DType::int32: return round_lanes<std::int32_t>(isa, dst, src, count, rounding);
        case DType::bfloat16: return round_to_bfloat16(isa, dst, src, count, mode);
        case DType::float16: return round_to_float16(isa, dst, src, count, mode);
        default: std::memmove(dst, src, count * float_bytes);
    }
}

}  // namespace cubesim
