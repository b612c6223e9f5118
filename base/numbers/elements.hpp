// One element of a tensor whose type is known only at run time.
#pragma once

#include <cmath>

#include "base/host/host_isa.hpp"
#include "base/numbers/dtype.hpp"
#include "base/numbers/floats.hpp"

namespace cubesim {

/// Widened exactly from one of the three float types.
inline float load_float(DType dtype, const std::byte* array, Elements index = 0) {
    if (dtype == DType::float32) return load<float>(array, index);
    const auto half = load<std::uint16_t>(array, index);
    return dtype == DType::float16 ? Float16::widen(half) : BFloat16::widen(half);
}

/// Rounded to one of the three float types.
inline std::uint32_t float_bits(DType dtype, float value, OverflowMode mode = OverflowMode::inf_nan) {
    if (dtype == DType::float32) return std::bit_cast<std::uint32_t>(value);
    return dtype == DType::float16 ? Float16::round(value, mode) : BFloat16::round(value, mode);
}

inline std::uint64_t load_bits(DType dtype, const std::byte* array, Elements index) {
    if (dtype == DType::int4) return load<std::uint8_t>(array, index / 2) >> (index % 2 * 4) & 0xFU;
    switch (size_of(dtype)) {
        case 1: return load<std::uint8_t>(array, index);
        case 2: return load<std::uint16_t>(array, index);
        case 4: return load<std::uint32_t>(array, index);
        default: return load<std::uint64_t>(array, index);
    }
}

inline void store_bits(DType dtype, std::byte* array, Elements index, std::uint64_t bits) {
    if (dtype == DType::int4) {
        const int shift = index % 2 * 4;
        const unsigned neighbour = load<std::uint8_t>(array, index / 2) & (0xF0U >> shift);
        return store(array, index / 2, static_cast<std::uint8_t>(neighbour | (bits & 0xFU) << shift));
    }
    std::memcpy(array + index * size_of(dtype), &bits, size_of(dtype));
}

/// The low bits of `bits`, extended as an integer of this type is.
constexpr std::int64_t integer_of(DType dtype, std::uint64_t bits) {
    const Count unused = 64 - row_of(dtype).bits;
    if (is_unsigned(dtype)) return static_cast<std::int64_t>(bits << unused >> unused);
    return static_cast<std::int64_t>(bits << unused) >> unused;
}

/// The bits of the integer of this type that is nearest, with ties to even. NaN gives 0.
inline std::uint64_t nearest_integer(DType dtype, long double value) {
    const long double range = std::ldexp(1.0L, static_cast<int>(row_of(dtype).bits));
    const long double lowest = is_unsigned(dtype) ? 0 : -range / 2;
    const long double whole = std::isnan(value) ? 0 : std::rint(std::clamp(value, lowest, lowest + range - 1));
    return whole < 0 ? static_cast<std::int64_t>(whole) : static_cast<std::uint64_t>(whole);
}

/// The number that the bits of an output element stand for.
inline double value_of(DType dtype, std::uint64_t bits) {
    if (is_float(dtype)) return load_float(dtype, reinterpret_cast<const std::byte*>(&bits));
    return dtype == DType::uint64 ? static_cast<double>(bits) : static_cast<double>(integer_of(dtype, bits));
}

}  // namespace cubesim
