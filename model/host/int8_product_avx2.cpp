// AVX2's byte product (vpmaddubsw) saturates at 16 bits, so both operands are widened and multiplied as words.
#include <immintrin.h>

#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr Fractals deepest_product = 128;
constexpr int dots_per_block = fractal_depth / dot_depth;

/// One block of a row as 16-bit pairs: depths 0 and 2 of each dot, and depths 1 and 3.
struct WideBlock {
    std::array<std::int32_t, dots_per_block> even;
    std::array<std::int32_t, dots_per_block> odd;
};

using WideRows = std::array<std::array<WideBlock, product_rows>, deepest_product>;

[[CUBESIM_AVX2]] __m256i load_256(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }
[[CUBESIM_AVX2]] void store_256(void* bytes, __m256i value) { _mm256_storeu_si256(static_cast<__m256i*>(bytes), value); }

[[CUBESIM_AVX2]] void widen_rows(const Int8Product& product, Elements top, WideRows& wide) {
    for (Fractals step = 0; step < product.depth; ++step) {
        for (int r = 0; r < product_rows; ++r) {
            const __m256i block = load_256(product.a_row(top + r) + step * fractal_bytes);
            store_256(&wide[step][r].even, _mm256_srai_epi16(_mm256_slli_epi16(block, 8), 8));
            store_256(&wide[step][r].odd, _mm256_srai_epi16(block, 8));
        }
    }
}

[[CUBESIM_AVX2]] void multiply_fractal(const Int8Product& product, const WideRows& wide, const std::int32_t* row_starts,
                                      Elements top, Fractals column) {
    __m256i sums[product_rows][2];
    for (int r = 0; r < product_rows; ++r) sums[r][0] = sums[r][1] = _mm256_set1_epi32(row_starts[top + r]);
    for (Fractals step = 0; step < product.depth; ++step) {
#pragma GCC unroll 1
        for (int dot = 0; dot < dots_per_block; ++dot) {
            const std::byte* b = product.b_fractal(step, column) + dot * dot_row_bytes;
            const __m256i left = load_256(b);
            const __m256i right = load_256(b + sizeof(__m256i));
            const __m256i low_bytes = _mm256_set1_epi16(0xFF);
            const __m256i even[2] = {_mm256_and_si256(left, low_bytes), _mm256_and_si256(right, low_bytes)};
            const __m256i odd[2] = {_mm256_srli_epi16(left, 8), _mm256_srli_epi16(right, 8)};
#pragma GCC unroll 8
            for (int i = 0; i < 2 * product_rows; ++i) {
                const WideBlock& row = wide[step][i / 2];
                const __m256i dots = _mm256_add_epi32(_mm256_madd_epi16(_mm256_set1_epi32(row.even[dot]), even[i % 2]),
                                                      _mm256_madd_epi16(_mm256_set1_epi32(row.odd[dot]), odd[i % 2]));
                sums[i / 2][i % 2] = _mm256_add_epi32(sums[i / 2][i % 2], dots);
            }
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * product_rows; ++i) {
        std::byte* c = product.c_row(top + i / 2, column) + i % 2 * sizeof(__m256i);
        store_256(c, product.accumulate ? _mm256_add_epi32(sums[i / 2][i % 2], load_256(c)) : sums[i / 2][i % 2]);
    }
}

}  // namespace

void detail::multiply_avx2(const Int8Product& product, const std::int32_t* row_starts) {
    WideRows wide;
    for (Elements top = 0; top < product.rows; top += product_rows) {
        widen_rows(product, top, wide);
        for (Fractals column = 0; column < product.columns; ++column) multiply_fractal(product, wide, row_starts, top, column);
    }
}

}  // namespace cubesim
