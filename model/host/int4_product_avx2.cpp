// Values of int4 are so small that AVX2's byte product cannot saturate, and a whole step can be summed in words.
#ifdef __x86_64__
#include "model/host/avx2.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

/// The eight dots of one step, added to the rows of `sums`.
template <int Rows>
[[CUBESIM_AVX2, gnu::always_inline]] inline void add_int4_step(const std::byte* a, const std::byte* b,
                                                               std::byte* sums) {
    __m256i words[2 * Rows] = {};
#pragma GCC unroll 8
    for (int dot = 0; dot < int8_depth / dot_depth; ++dot) {
        const __m256i columns[2] = {load_256(b + dot * dot_row_bytes),
                                    load_256(b + dot * dot_row_bytes + sizeof(__m256i))};
#pragma GCC unroll 8
        for (int i = 0; i < 2 * Rows; ++i) {
            const __m256i row = _mm256_set1_epi32(load<std::int32_t>(a + i / 2 * data_block_bytes, dot));
            words[i] = _mm256_add_epi16(words[i], _mm256_maddubs_epi16(columns[i % 2], row));
            keep_in_order(words[i]);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 2 * Rows; ++i, sums += sizeof(__m256i))
        store_256(sums, _mm256_add_epi32(load_256(sums), _mm256_madd_epi16(words[i], _mm256_set1_epi16(1))));
}

template <int Rows>
[[CUBESIM_AVX2]] void multiply_int4_tile(const Int8Product product, Elements top, Fractals column, Prefetcher& next) {
    std::byte* sums = product.c_row(top, column);
    for (int i = 0; i < 2 * Rows; ++i) {
        const __m256i start = _mm256_set1_epi32(product.row_start(top + i / 2));
        std::byte* half = sums + i * sizeof(__m256i);
        store_256(half, product.accumulate ? _mm256_add_epi32(start, load_256(half)) : start);
    }
    const std::byte* a = product.a_row(top);
    for (Fractals step = 0; step < product.depth; ++step) {
        next.step();
        add_int4_step<Rows>(a + step * fractal_bytes, product.b_fractal(step, column), sums);
    }
}

}  // namespace

void detail::multiply_int4_avx2(const Int8Product& product, Prefetcher& next) {
    next.spread_over(product.columns * ceil_div(product.rows, 4) * product.depth);
    for (Fractals column = 0; column < product.columns; ++column) {
        Elements top = 0;
        for (; product.rows - top > 2; top += 4) multiply_int4_tile<4>(product, top, column, next);
        if (top < product.rows) multiply_int4_tile<2>(product, top, column, next);
    }
}

}  // namespace cubesim
#endif
