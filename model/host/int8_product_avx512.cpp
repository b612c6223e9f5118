#ifdef __x86_64__
#include <immintrin.h>

#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr Elements max_product_rows = 4096;

/// `Rows` rows by `Width` fractals stay in registers for the whole depth.
template <int Rows, int Width>
[[CUBESIM_AVX512]] void multiply_panel(const Int8Product product, const std::int32_t* row_starts, Fractals first,
                                       Count lines_per_step) {
    Lookaheads ahead = *product.ahead;
    for (Elements top = 0; top < product.rows; top += Rows) {
        __m512i sums[Rows][Width];
#pragma GCC unroll 24
        for (int i = 0; i < Rows * Width; ++i)
            sums[i / Width][i % Width] = _mm512_set1_epi32(row_starts[top + i / Width]);

        for (Fractals step = 0; step < product.depth; ++step) {
            const std::byte* a = product.a_row(top) + step * fractal_bytes;
            const std::byte* b = product.b_fractal(step, first);
            ahead.weight.fetch(lines_per_step);
            ahead.activation.fetch(1);
#pragma GCC unroll 8
            for (int dot = 0; dot < int8_depth / dot_depth; ++dot) {
                __m512i columns[Width];
#pragma GCC unroll 6
                for (int j = 0; j < Width; ++j)
                    columns[j] = _mm512_loadu_si512(b + j * fractal_bytes + dot * dot_row_bytes);
#pragma GCC unroll 4
                for (int r = 0; r < Rows; ++r) {
                    const __m512i row = _mm512_set1_epi32(load<std::int32_t>(a + r * data_block_bytes, dot));
#pragma GCC unroll 6
                    for (int j = 0; j < Width; ++j) {
                        // With the intrinsic, GCC 12 moves every sum to another register and back.
                        asm("vpdpbusd %2, %1, %0" : "+v"(sums[r][j]) : "v"(columns[j]), "v"(row));
                    }
                }
            }
        }
#pragma GCC unroll 24
        for (int i = 0; i < Rows * Width; ++i) {
            std::byte* c = product.c_row(top + i / Width, first + i % Width);
            const __m512i sum = sums[i / Width][i % Width];
            _mm512_storeu_si512(c, product.accumulate ? _mm512_add_epi32(sum, _mm512_loadu_si512(c)) : sum);
        }
    }
    *product.ahead = ahead;
}

template <int Rows>
void multiply_panels(const Int8Product& product, const std::int32_t* row_starts) {
    const Count steps = ceil_div(product.columns, 4) * ceil_div(product.rows, Rows) * product.depth;
    const Count lines = ceil_div(product.ahead->weight.lines_left(), steps);
    Fractals first = 0;
    for (; first + 4 <= product.columns; first += 4) multiply_panel<Rows, 4>(product, row_starts, first, lines);
    switch (product.columns - first) {
        case 3: return multiply_panel<Rows, 3>(product, row_starts, first, lines);
        case 2: return multiply_panel<Rows, 2>(product, row_starts, first, lines);
        case 1: return multiply_panel<Rows, 1>(product, row_starts, first, lines);
        default: return;
    }
}

}  // namespace

void detail::multiply_avx512(const Int8Product& product) {
    std::array<std::int32_t, max_product_rows> row_starts;
    cancel_l0b_bias(product, row_starts.data());
    if (product.rows == 1) return multiply_panels<1>(product, row_starts.data());
    multiply_panels<product_rows>(product, row_starts.data());
}

}  // namespace cubesim
#endif
