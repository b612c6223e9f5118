// AVX2's byte product (vpmaddubsw) saturates at 16 bits, so both operands are widened first and multiplied as words.
#ifdef __x86_64__
#include <immintrin.h>

#include <vector>

#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr int dots_per_block = int8_depth / dot_depth;

/// Eight dots as pairs of words: depths 0 and 2 of each, and depths 1 and 3.
struct alignas(32) WideDots {
    std::array<std::int32_t, dots_per_block> even;
    std::array<std::int32_t, dots_per_block> odd;
};

/// One block of each of four rows of A; one dot of all 16 columns of B.
using WideRows = std::array<WideDots, product_rows>;
using WideColumns = std::array<WideDots, 2>;

[[CUBESIM_AVX2]] __m256i load_256(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }
[[CUBESIM_AVX2]] void store_256(void* bytes, __m256i value) {
    _mm256_storeu_si256(static_cast<__m256i*>(bytes), value);
}

[[CUBESIM_AVX2]] void widen(__m256i dots, WideDots& wide) {
    store_256(&wide.even, _mm256_srai_epi16(_mm256_slli_epi16(dots, 8), 8));
    store_256(&wide.odd, _mm256_srai_epi16(dots, 8));
}

[[CUBESIM_AVX2]] void widen_a(const Int8Product product, WideRows* wide) {
    for (Elements top = 0; top < product.rows; top += product_rows) {
        const std::byte* rows = product.a_row(top);
        for (Fractals step = 0; step < product.depth; ++step, ++wide) {
            for (int r = 0; r < product_rows; ++r)
                widen(load_256(rows + step * fractal_bytes + r * data_block_bytes), (*wide)[r]);
        }
    }
}

[[CUBESIM_AVX2]] void widen_b(const Int8Product product, Fractals column, WideColumns* wide) {
    for (Fractals step = 0; step < product.depth; ++step) {
        for (int dot = 0; dot < dots_per_block; ++dot, ++wide) {
            for (int half = 0; half < 2; ++half) {
                const __m256i dots =
                    load_256(product.b_fractal(step, column) + dot * dot_row_bytes + half * sizeof(__m256i));
                widen(_mm256_xor_si256(dots, _mm256_set1_epi8(static_cast<char>(l0b_bias))), (*wide)[half]);
            }
        }
    }
}

/// With intrinsics, GCC 12 regroups the additions and runs out of registers.
[[CUBESIM_AVX2, gnu::always_inline]] inline void add_products(__m256i& left_sums, __m256i& right_sums, __m256i left,
                                                              __m256i right, const std::int32_t& pair) {
    __m256i row;
    __m256i products;
    asm("vbroadcastss %6, %2; vpmaddwd %4, %2, %3; vpmaddwd %5, %2, %2; vpaddd %3, %0, %0; vpaddd %2, %1, %1"
        : "+x"(left_sums), "+x"(right_sums), "=&x"(row), "=&x"(products)
        : "x"(left), "x"(right), "m"(pair));
}

/// Four rows of one fractal stay in registers for the whole depth.
[[CUBESIM_AVX2]] void multiply_column(const Int8Product product, const WideRows* a, const WideColumns* columns,
                                      Fractals column) {
    for (Elements top = 0; top < product.rows; top += product_rows) {
        std::byte* c = product.c_row(top, column);
        __m256i sums[product_rows][2];
#pragma GCC unroll 8
        for (int i = 0; i < 2 * product_rows; ++i)
            sums[i / 2][i % 2] = product.accumulate ? load_256(c + i * sizeof(__m256i)) : _mm256_setzero_si256();
        const WideColumns* b = columns;
        for (Fractals step = 0; step < product.depth; ++step, ++a, b += dots_per_block) {
#pragma GCC unroll 16
            for (int i = 0; i < 2 * dots_per_block; ++i) {
                const auto depths = i % 2 == 0 ? &WideDots::even : &WideDots::odd;
                const __m256i left = load_256(&(b[i / 2][0].*depths));
                const __m256i right = load_256(&(b[i / 2][1].*depths));
#pragma GCC unroll 4
                for (int r = 0; r < product_rows; ++r)
                    add_products(sums[r][0], sums[r][1], left, right, ((*a)[r].*depths)[i / 2]);
            }
        }
#pragma GCC unroll 8
        for (int i = 0; i < 2 * product_rows; ++i) store_256(c + i * sizeof(__m256i), sums[i / 2][i % 2]);
    }
}

[[CUBESIM_AVX2]] void sum_rows(const Int8Product product, std::int32_t* row_starts) {
    for (Elements top = 0; top < product.rows; top += product_rows) {
        const std::byte* rows = product.a_row(top);
        __m256i pairs[product_rows] = {};  // at most 128 fractals deep, so these words cannot overflow
        for (Fractals step = 0; step < product.depth; ++step, rows += fractal_bytes) {
            for (int r = 0; r < product_rows; ++r)
                pairs[r] = _mm256_add_epi16(
                    pairs[r], _mm256_maddubs_epi16(_mm256_set1_epi8(1), load_256(rows + r * data_block_bytes)));
        }
        for (__m256i& row : pairs) row = _mm256_madd_epi16(row, _mm256_set1_epi16(-l0b_bias));
        const __m256i halves =
            _mm256_hadd_epi32(_mm256_hadd_epi32(pairs[0], pairs[1]), _mm256_hadd_epi32(pairs[2], pairs[3]));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(row_starts + top),
                         _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    }
}

}  // namespace

void detail::cancel_l0b_bias(const Int8Product& product, std::int32_t* row_starts) { sum_rows(product, row_starts); }

void detail::multiply_avx2(const Int8Product& product) {
    thread_local std::vector<WideRows> a;
    thread_local std::vector<WideColumns> b;
    a.resize(std::max<std::size_t>(a.size(), ceil_div(product.rows, product_rows) * product.depth));
    b.resize(std::max<std::size_t>(b.size(), product.depth * dots_per_block));
    widen_a(product, a.data());
    for (Fractals column = 0; column < product.columns; ++column) {
        widen_b(product, column, b.data());
        multiply_column(product, a.data(), b.data(), column);
    }
}

}  // namespace cubesim
#endif
