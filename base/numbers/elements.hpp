// One element of a tensor whose type is known only at run time.
#pragma once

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
    switch (size_of(dtype)) {
        case 1: return load<std::uint8_t>(array, index);
        case 2: return load<std::uint16_t>(array, index);
        case 4: return load<std::uint32_t>(array, index);
        default: return load<std::uint64_t>(array, index);
    }
}

inline void store_bits(DType dtype, std::byte* array, Elements index, std::uint64_t bits) {
    std::memcpy(array + index * size_of(dtype), &bits, size_of(dtype));
}

/// The number that the bits of an output element stand for.
inline double value_of(DType dtype, std::uint64_t bits) {
    if (dtype == DType::int8) return static_cast<std::int8_t>(bits);
    if (dtype == DType::int16) return static_cast<std::int16_t>(bits);
    if (dtype == DType::int32) return static_cast<std::int32_t>(bits);
    if (dtype == DType::int64) return static_cast<double>(static_cast<std::int64_t>(bits));
    if (dtype == DType::uint64) return static_cast<double>(bits);
    return load_float(dtype, reinterpret_cast<const std::byte*>(&bits));
}

}  // namespace cubesim
