#include "model/host/float_product.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "model/host/lane_casts.hpp"

namespace cubesim {
namespace {

/// The cube adds this many products to a sum between two roundings.
constexpr Elements float_depth = fractal_depth(DType::float16);
constexpr Elements floats_per_fractal = fractal_rows * float_depth;
constexpr int float_tile_rows = 4;

/// One of the host's registers of binary64, and the same lanes as binary32.
struct FourLanes {
    using Wide [[gnu::vector_size(32)]] = double;
    using Narrow [[gnu::vector_size(16)]] = float;
};
struct EightLanes {
    using Wide [[gnu::vector_size(64)]] = double;
    using Narrow [[gnu::vector_size(32)]] = float;
};

/// In binary64 each product is exact. Depths from k on are left out.
struct FloatOperands {
    std::vector<double> a;  ///< rows of k, in whole fractals
    std::vector<double> b;  ///< one strip: 16 columns for each depth
    bool has_nan = false;
};

// Clang compiles a function for the host's instruction set only if it is forced inline.

std::array<float, floats_per_fractal> widened(HostIsa isa, const std::byte* fractal, DType dtype) {
    std::array<float, floats_per_fractal> floats;
    widen_lanes(isa, reinterpret_cast<std::byte*>(floats.data()), fractal, dtype, floats_per_fractal);
    return floats;
}

[[gnu::always_inline]] inline void widen_a(HostIsa isa, const Int8Product& fractals, DType dtype, FloatOperands& wide) {
    const Elements pitch = fractals.depth * float_depth;
    wide.a.resize(round_up(fractals.rows, fractal_rows) * pitch);
    for (Elements top = 0; top < fractals.rows; top += fractal_rows) {
        for (Fractals step = 0; step < fractals.depth; ++step) {
            const auto floats = widened(isa, fractals.a_row(top) + step * fractal_bytes, dtype);
            for (Elements row = 0; row < fractal_rows; ++row) {
                double* dst = &wide.a[(top + row) * pitch + step * float_depth];
#pragma omp simd
                for (Elements depth = 0; depth < float_depth; ++depth) dst[depth] = floats[row * float_depth + depth];
            }
        }
    }
}

/// The host's L0B has two depths of a column side by side.
[[gnu::always_inline]] inline void widen_strip_of_b(HostIsa isa, const Int8Product& fractals, Fractals strip,
                                                    DType dtype, FloatOperands& wide) {
    wide.b.resize(fractals.depth * floats_per_fractal);
    for (Fractals step = 0; step < fractals.depth; ++step) {
        auto bytes = load<std::array<std::uint8_t, fractal_bytes>>(fractals.b_fractal(step, strip));
#pragma omp simd
        for (Bytes i = 0; i < fractal_bytes; ++i) bytes[i] ^= l0b_bias;
        const auto floats = widened(isa, reinterpret_cast<const std::byte*>(bytes.data()), dtype);
        for (Elements depth = 0; depth < float_depth; ++depth) {
            double* dst = &wide.b[(step * float_depth + depth) * fractal_rows];
#pragma omp simd
            for (Elements column = 0; column < fractal_rows; ++column)
                dst[column] = floats[(depth / 2 * fractal_rows + column) * 2 + depth % 2];
        }
    }
}

[[gnu::always_inline]] inline bool any_nan(const double* values, Count rows, Elements columns, Elements pitch) {
    int found = 0;
    for (Count row = 0; row < rows; ++row) {
#pragma omp simd reduction(| : found)
        for (Elements column = 0; column < columns; ++column) found |= std::isnan(values[row * pitch + column]);
    }
    return found != 0;
}

float saturated(float sum) {
    constexpr float largest = std::numeric_limits<float>::max();
    return std::isnan(sum) ? 0 : std::clamp(sum, -largest, largest);
}

/// Four rows of two registers each stay in registers for 16 products.
template <class Lanes>
[[gnu::always_inline]] inline void multiply_float_panel(const Int8Product& fractals, const FloatOperands& wide,
                                                        Elements top, Fractals strip, Elements left, Elements k,
                                                        OverflowMode mode) {
    using WideSums = typename Lanes::Wide;
    using NarrowSums = typename Lanes::Narrow;
    constexpr int rows = float_tile_rows;
    constexpr int width = 2;
    constexpr int lanes = sizeof(WideSums) / sizeof(double);
    const Elements pitch = fractals.depth * float_depth;
    const double* a = &wide.a[top * pitch];
    const auto* b = reinterpret_cast<const std::byte*>(&wide.b[left]);
    std::array<float, rows * width * lanes> rounded{};
    constexpr std::size_t row_bytes = width * sizeof(NarrowSums);
    const auto place = [&](int row) { return fractals.c_row(top + row, strip) + left * sum_bytes; };
    for (int row = 0; fractals.accumulate && row < rows; ++row)
        std::memcpy(&rounded[row * width * lanes], place(row), row_bytes);

    for (Elements first = 0; first < k; first += float_depth) {
        WideSums sums[rows * width];  // NOLINT(*-avoid-c-arrays): a template argument would lose the vector's size
#pragma GCC unroll 8
        for (int i = 0; i < rows * width; ++i) {
            NarrowSums old;
            std::memcpy(&old, &rounded[i * lanes], sizeof old);
            sums[i] = __builtin_convertvector(old, WideSums);
        }
        for (Elements depth = first; depth < std::min(first + float_depth, k); ++depth) {
#pragma GCC unroll 8
            for (int i = 0; i < rows * width; ++i) {
                WideSums columns;
                std::memcpy(&columns, b + (depth * fractal_rows + i % width * lanes) * sizeof(double), sizeof columns);
                sums[i] += a[i / width * pitch + depth] * columns;
            }
        }
#pragma GCC unroll 8
        for (int i = 0; i < rows * width; ++i) {
            const auto sum = __builtin_convertvector(sums[i], NarrowSums);
            std::memcpy(&rounded[i * lanes], &sum, sizeof sum);
        }
        if (mode == OverflowMode::saturate) std::ranges::transform(rounded, rounded.begin(), saturated);
    }

#pragma omp simd
    for (std::size_t i = 0; i < rounded.size(); ++i)
        rounded[i] = std::isnan(rounded[i]) ? std::bit_cast<float>(~binary32::sign_bit) : rounded[i];
    for (int row = 0; row < rows; ++row) std::memcpy(place(row), &rounded[row * width * lanes], row_bytes);
}

}  // namespace

bool multiply_floats(HostIsa isa, const Int8Product& fractals, DType operands, Elements columns, Elements k,
                     OverflowMode mode) {
    thread_local FloatOperands room;
    FloatOperands& wide = room;
    vectorised(isa, [&] {
        widen_a(isa, fractals, operands, wide);
        wide.has_nan = any_nan(wide.a.data(), fractals.rows, k, fractals.depth * float_depth);
        for (Fractals strip = 0; strip < fractals.columns; ++strip) {
            widen_strip_of_b(isa, fractals, strip, operands, wide);
            wide.has_nan |=
                any_nan(wide.b.data(), k, std::min(fractal_rows, columns - strip * fractal_rows), fractal_rows);
            for (Elements top = 0; top < fractals.rows; top += float_tile_rows) {
                if (isa == HostIsa::avx512_vnni) {
                    multiply_float_panel<EightLanes>(fractals, wide, top, strip, 0, k, mode);
                    continue;
                }
                for (Elements left = 0; left < fractal_rows; left += fractal_rows / 2)
                    multiply_float_panel<FourLanes>(fractals, wide, top, strip, left, k, mode);
            }
        }
    });
    return wide.has_nan;
}

}  // namespace cubesim
