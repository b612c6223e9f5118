#ifdef __x86_64__
#include "model/host/avx512.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

/// `Rows` rows by `Width` fractals stay in registers for the whole depth.
template <int Rows, int Width>
[[CUBESIM_AVX512]] void multiply_columns(const Int8Product product, Fractals first, Prefetcher& next) {
    for (Elements top = 0; top < product.rows; top += Rows) {
        __m512i sums[Rows][Width];
#pragma GCC unroll 16
        for (int i = 0; i < Rows * Width; ++i)
            sums[i / Width][i % Width] = _mm512_set1_epi32(product.row_start(top + i / Width));

        const std::byte* a = product.a_row(top);
        const std::byte* b = product.b_fractal(0, first);
        for (Fractals step = 0; step < product.depth; ++step, a += fractal_bytes, b += product.b_step_pitch) {
            next.step();
#pragma GCC unroll 8
            for (int dot = 0; dot < int8_depth / dot_depth; ++dot) {
                __m512i columns[Width];
#pragma GCC unroll 4
                for (int j = 0; j < Width; ++j)
                    columns[j] = _mm512_loadu_si512(b + j * product.b_column_pitch + dot * dot_row_bytes);
#pragma GCC unroll 8
                for (int r = 0; r < Rows; ++r) {
                    const __m512i row = _mm512_set1_epi32(load<std::int32_t>(a + r * data_block_bytes, dot));
#pragma GCC unroll 4
                    for (int j = 0; j < Width; ++j) add_dots(sums[r][j], columns[j], row);
                }
            }
        }
#pragma GCC unroll 16
        for (int i = 0; i < Rows * Width; ++i) {
            std::byte* c = product.c_row(top + i / Width, first + i % Width);
            const __m512i sum = sums[i / Width][i % Width];
            _mm512_storeu_si512(c, product.accumulate ? _mm512_add_epi32(sum, _mm512_loadu_si512(c)) : sum);
        }
    }
}

}  // namespace

/// The last one or two fractals take twice the rows at a time, to have enough sums under way.
void detail::multiply_avx512(const Int8Product& product, Prefetcher& next) {
    const Fractals whole = round_down(product.columns, 4);
    const Fractals rest = product.columns - whole;
    const Count rest_tiles = rest == 0 ? 0 : ceil_div(product.rows, rest == 3 ? 4 : 8);
    next.spread_over((whole / 4 * ceil_div(product.rows, 4) + rest_tiles) * product.depth);
    for (Fractals first = 0; first < whole; first += 4) multiply_columns<4, 4>(product, first, next);
    if (rest == 3) multiply_columns<4, 3>(product, whole, next);
    if (rest == 2) multiply_columns<8, 2>(product, whole, next);
    if (rest == 1) multiply_columns<8, 1>(product, whole, next);
}

}  // namespace cubesim
#endif
