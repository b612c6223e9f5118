// The host kernels behind MMAD. All are exact modulo 2^32, so all give the same bits.
#pragma once

#include "model/host/fractal_layout.hpp"
#include "model/host/lookahead.hpp"

namespace cubesim {

/// The kernels work on this many rows at a time; a fractal always has room for the excess.
constexpr Elements product_rows = 4;

/// Whole fractals as they lie in L0A, L0B and L0C.
struct Int8Product {
    const std::byte* a = nullptr;
    const std::byte* b = nullptr;
    std::byte* c = nullptr;
    Elements rows = 0;
    Fractals columns = 0;
    Fractals depth = 0;
    bool accumulate = false;
    Lookaheads* ahead = nullptr;  ///< multiply() needs it

    const std::byte* a_row(Elements row) const {
        return a + row / fractal_rows * depth * fractal_bytes + row % fractal_rows * data_block_bytes;
    }
    const std::byte* b_fractal(Fractals step, Fractals column) const {
        return b + (step * columns + column) * fractal_bytes;
    }
    std::byte* c_row(Elements row, Fractals column) const {
        return c + (column * round_up(rows, fractal_rows) + row) * fractal_rows * sum_bytes;
    }
};

void multiply(HostIsa isa, Int8Product product);

/// For a product whose operands hold int4: one of int8 with the same sums. It lasts until this thread's next call.
Int8Product unpacked_from_int4(HostIsa isa, Int8Product product);

namespace detail {

void multiply_avx2(const Int8Product& product);

/// L0B holds b + 128, so VNNI's sums have to start from -128 times the sum of their row of a. Needs only AVX2.
void cancel_l0b_bias(const Int8Product& product, std::int32_t* row_starts);
void multiply_avx512(const Int8Product& product);

}  // namespace detail
}  // namespace cubesim
