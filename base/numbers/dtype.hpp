#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/quantities.hpp"

namespace cubesim {

// clang-format off
enum class DType : std::uint8_t {
    int8, int16, int32, int64, uint64, float16, bfloat16, float32, int4, uint8, uint16, uint32,
};
// clang-format on

enum class NumberKind : std::uint8_t { signed_integer, unsigned_integer, floating_point };

struct DTypeRow {
    DType dtype;
    std::string_view name;  ///< NumPy's
    Count bits;
    NumberKind kind = NumberKind::signed_integer;
    std::string_view short_name = name;
    bool only_in_kernels = false;  ///< instructions know it, but no operator's option or tensor has it
};

constexpr auto dtype_rows = std::to_array<DTypeRow>({
    {DType::int8, "int8", 8},
    {DType::int16, "int16", 16},
    {DType::int32, "int32", 32},
    {DType::int64, "int64", 64},
    {DType::uint64, "uint64", 64, NumberKind::unsigned_integer},
    {DType::float16, "float16", 16, NumberKind::floating_point, "fp16"},
    {DType::bfloat16, "bfloat16", 16, NumberKind::floating_point, "bf16"},
    {DType::float32, "float32", 32, NumberKind::floating_point, "fp32"},
    {DType::int4, "int4", 4},
    {.dtype = DType::uint8, .name = "uint8", .bits = 8, .kind = NumberKind::unsigned_integer, .only_in_kernels = true},
    {.dtype = DType::uint16,
     .name = "uint16",
     .bits = 16,
     .kind = NumberKind::unsigned_integer,
     .only_in_kernels = true},
    {.dtype = DType::uint32,
     .name = "uint32",
     .bits = 32,
     .kind = NumberKind::unsigned_integer,
     .only_in_kernels = true},
});

/// Neither the rows nor the enumerators need be in any order.
inline constexpr auto rows_by_dtype = [] {
    std::array<DTypeRow, dtype_rows.size()> rows{};
    for (const DTypeRow& row : dtype_rows) rows.at(static_cast<std::size_t>(row.dtype)) = row;
    return rows;
}();

constexpr const DTypeRow& row_of(DType dtype) { return rows_by_dtype[static_cast<std::size_t>(dtype)]; }
constexpr std::string_view name_of(DType dtype) { return row_of(dtype).name; }
constexpr bool is_float(DType dtype) { return row_of(dtype).kind == NumberKind::floating_point; }
constexpr bool is_unsigned(DType dtype) { return row_of(dtype).kind == NumberKind::unsigned_integer; }
constexpr bool holds_scale_words(DType dtype) { return dtype == DType::int64 || dtype == DType::uint64; }

/// Elements are packed without gaps, the first int4 in the low half of a byte, and a last byte that is partly filled
/// counts.
constexpr Bytes bytes_for(Elements count, DType dtype) { return ceil_div(count * row_of(dtype).bits, 8); }
constexpr Elements elements_in(Bytes bytes, DType dtype) { return 8 * bytes / row_of(dtype).bits; }
/// Only for a type whose elements have addresses of their own.
constexpr Bytes size_of(DType dtype) { return bytes_for(1, dtype); }

/// The elements in each row of a fractal. The cube multiplies one fractal by another in each cycle.
constexpr Elements fractal_depth(DType operands) { return elements_in(data_block_bytes, operands); }
constexpr Count macs_per_cycle(DType operands) { return fractal_rows * fractal_rows * fractal_depth(operands); }

/// For code that is written for int8 alone, as the vendor's tilers and the host's products are.
constexpr Elements int8_depth = fractal_depth(DType::int8);
constexpr Bytes float_bytes = size_of(DType::float32);
constexpr Bytes scale_word_bytes = size_of(DType::uint64);

/// Takes NumPy's names and fp16, bf16 and fp32, in any letter case. Throws InputError, also for a type that is only in
/// kernels.
DType parse_dtype(std::string_view name);
/// Any type at all, and nothing for an unknown name.
std::optional<DType> find_dtype(std::string_view name);

}  // namespace cubesim
