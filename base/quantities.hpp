// The units that sizes and times are counted in, and rounding between them.
#pragma once

#include <cstdint>

namespace cubesim {

using Bytes = std::int64_t;
using Elements = std::int64_t;
using Fractals = std::int64_t;
using Count = std::int64_t;
using Cycles = double;

constexpr Bytes kib = 1024;
constexpr Bytes mib = 1024 * kib;

/// The unit of every on-chip address and transfer.
constexpr Bytes data_block_bytes = 32;

/// A fractal, the cube's operand, is 16 rows of one block each, whatever its type.
constexpr Elements fractal_rows = 16;
constexpr Bytes fractal_bytes = fractal_rows * data_block_bytes;

/// A result fractal is 16 x 16 int32 sums.
constexpr Bytes sum_bytes = 4;
constexpr Bytes sum_fractal_bytes = fractal_rows * fractal_rows * sum_bytes;

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return ceil_div(value, step) * step; }
constexpr std::int64_t round_down(std::int64_t value, std::int64_t step) { return value / step * step; }

}  // namespace cubesim
