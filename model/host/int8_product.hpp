// The host kernels behind MMAD. All are exact modulo 2^32, so all give the same bits.
#pragma once

#include "model/host/fractal_layout.hpp"
#include "model/host/prefetcher.hpp"

namespace cubesim {

/// Whole fractals, by default as they lie in L0A, L0B and L0C. A kernel may also multiply the other rows of A's last
/// fractal.
struct Int8Product {
    const std::byte* a = nullptr;
    const std::byte* b = nullptr;
    std::byte* c = nullptr;
    Elements rows = 0;
    Fractals columns = 0;
    Fractals depth = 0;
    bool accumulate = false;
    Elements c_height = round_up(rows, fractal_rows);
    Bytes b_step_pitch = columns * fractal_bytes;
    Bytes b_column_pitch = fractal_bytes;
    const std::byte* row_starts = nullptr;  ///< from cancel_l0b_bias()
    bool holds_int4 = false;                ///< every byte of both operands has a value of that type

    const std::byte* a_row(Elements row) const {
        return a + row / fractal_rows * depth * fractal_bytes + row % fractal_rows * data_block_bytes;
    }
    const std::byte* b_fractal(Fractals step, Fractals column) const {
        return b + step * b_step_pitch + column * b_column_pitch;
    }
    std::byte* c_row(Elements row, Fractals column) const {
        return c + (column * c_height + row) * fractal_rows * sum_bytes;
    }
    std::int32_t row_start(Elements row) const { return load<std::int32_t>(row_starts, row); }
};

/// L0B holds b + 128, so sums have to start from -128 times the sum of their row of A. Writes an int32 for each row of
/// A's fractals.
void cancel_l0b_bias(HostIsa isa, const Int8Product& product, std::byte* row_starts);

/// Needs `row_starts`.
void multiply(HostIsa isa, const Int8Product& product, Prefetcher& next);

/// For a product whose operands hold int4: one of int8 with the same sums. It lasts until this thread's next call.
Int8Product unpacked_from_int4(HostIsa isa, Int8Product product);

namespace detail {

void cancel_l0b_bias_avx2(const Int8Product& product, std::byte* row_starts);
void multiply_avx2(const Int8Product& product, Prefetcher& next);
void multiply_int4_avx2(const Int8Product& product, Prefetcher& next);
void multiply_avx512(const Int8Product& product, Prefetcher& next);

}  // namespace detail
}  // namespace cubesim
