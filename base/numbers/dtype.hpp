#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/quantities.hpp"

namespace cubesim {

enum class DType : std::uint8_t { int8, int16, int32, int64, uint64, float16, bfloat16, float32 };

constexpr Bytes size_of(DType dtype) {
    switch (dtype) {
        case DType::int8: return 1;
        case DType::int16:
        case DType::float16:
        case DType::bfloat16: return 2;
        case DType::int32:
        case DType::float32: return 4;
        default: return 8;
    }
}

constexpr Bytes float_bytes = size_of(DType::float32);
constexpr Bytes scale_word_bytes = size_of(DType::uint64);

constexpr bool is_float(DType dtype) { return dtype >= DType::float16; }
constexpr bool holds_scale_words(DType dtype) { return dtype == DType::int64 || dtype == DType::uint64; }

std::string_view name_of(DType dtype);

/// Takes NumPy's names and fp16, bf16 and fp32, in any letter case. Throws InputError.
DType parse_dtype(std::string_view name);
/// The same, with nothing for an unknown name.
std::optional<DType> find_dtype(std::string_view name);

}  // namespace cubesim
