// AVX2's byte product (vpmaddubsw) saturates at 16 bits, so both operands are widened and multiplied as words.
// Winograd's inner product (1968) then trades half of the multiplications for additions, which more of the host's pipes
// can do:
//
//     a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms depend on one row or one column alone, and are summed while that is widened.
#ifdef __x86_64__
#include <memory>
#include <vector>

#include "model/host/avx2.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr int dots_per_block = int8_depth / dot_depth;
constexpr int tile_rows = 4;

/// Eight dots as pairs of words: depths 0 and 2 of each, and depths 1 and 3.
struct alignas(32) WideDots {
    std::array<std::int32_t, dots_per_block> even;
    std::array<std::int32_t, dots_per_block> odd;
};

/// One block of each row of a tile of A; one dot of all 16 columns of B.
using WideRows = std::array<WideDots, tile_rows>;
using WideColumns = std::array<WideDots, 2>;

/// One column of B's fractals.
struct WideStrip {
    std::vector<WideColumns> dots;
    std::array<std::int32_t, fractal_rows> terms;
};

using TileStarts = std::array<std::int32_t, tile_rows>;

struct WideRoom {
    std::vector<WideRows> a;
    std::vector<TileStarts> starts;
    std::array<WideStrip, 2> strips;
};

template <class Value>
void make_room(std::vector<Value>& values, std::size_t count) {
    values.resize(std::max(values.size(), count));
}

/// Adds the products of even and odd to `terms`.
[[CUBESIM_AVX2]] void keep_wide(__m256i even, __m256i odd, WideDots& wide, __m256i& terms) {
    store_256(&wide.even, even);
    store_256(&wide.odd, odd);
    terms = _mm256_add_epi32(terms, _mm256_madd_epi16(even, odd));
}

[[CUBESIM_AVX2]] TileStarts widen_rows(const Int8Product& product, Elements top, WideRows* wide) {
    const std::byte* rows = product.a_row(top);
    __m256i terms[tile_rows] = {};
    for (const WideRows* end = wide + product.depth; wide != end; ++wide, rows += fractal_bytes) {
        for (int r = 0; r < tile_rows; ++r) {
            const __m256i dots = load_256(rows + r * data_block_bytes);
            keep_wide(even_bytes(dots), odd_bytes(dots), (*wide)[r], terms[r]);
        }
    }
    const __m128i starts = _mm_loadu_si128(reinterpret_cast<const __m128i*>(product.row_starts + top * sum_bytes));
    TileStarts less_terms;
    _mm_storeu_si128(reinterpret_cast<__m128i*>(&less_terms), _mm_sub_epi32(starts, sum_each(terms)));
    return less_terms;
}

[[CUBESIM_AVX2]] void widen_columns(const Int8Product product, Fractals column, WideStrip& strip) {
    make_room(strip.dots, product.depth * dots_per_block);
    WideColumns* wide = strip.dots.data();
    __m256i terms[2] = {};
    for (Fractals step = 0; step < product.depth; ++step) {
        for (int i = 0; i < 2 * dots_per_block; ++i) {
            const __m256i dots = load_256(product.b_fractal(step, column) + i * sizeof(__m256i));
            keep_wide(_mm256_and_si256(dots, _mm256_set1_epi16(UINT8_MAX)), _mm256_srli_epi16(dots, 8),
                      wide[step * dots_per_block + i / 2][i % 2], terms[i % 2]);
        }
    }
    std::memcpy(strip.terms.data(), terms, sizeof terms);
}

/// With intrinsics, GCC 12 regroups the additions and runs out of registers.
[[CUBESIM_AVX2, gnu::always_inline]] inline void add_products(__m256i& sums, __m256i a_even, __m256i a_odd,
                                                              __m256i b_even, __m256i b_odd) {
    __m256i first;
    __m256i second;
    asm("vpaddw %3, %6, %1; vpaddw %4, %5, %2; vpmaddwd %1, %2, %1; vpaddd %1, %0, %0"
        : "+x"(sums), "=&x"(first), "=&x"(second)
        : "x"(a_even), "x"(a_odd), "x"(b_even), "x"(b_odd));
}

/// `Rows` rows of one fractal stay in registers for the whole depth.
template <int Rows>
[[CUBESIM_AVX2]] void multiply_tile(const Int8Product& product, const WideRows* a, const TileStarts& starts,
                                    const WideStrip& strip, std::byte* c, Prefetcher& next) {
    const WideColumns* b = strip.dots.data();
    __m256i sums[Rows][2];
#pragma GCC unroll 8
    for (int i = 0; i < 2 * Rows; ++i) {
        sums[i / 2][i % 2] =
            _mm256_sub_epi32(_mm256_set1_epi32(starts[i / 2]), load_256(&strip.terms[i % 2 * dots_per_block]));
    }
    for (const WideRows* end = a + product.depth; a != end; ++a, b += dots_per_block) {
        next.step();
#pragma GCC unroll 1
        for (int dot = 0; dot < dots_per_block; ++dot) {
            const __m256i even[2] = {load_256(&b[dot][0].even), load_256(&b[dot][1].even)};
            const __m256i odd[2] = {load_256(&b[dot][0].odd), load_256(&b[dot][1].odd)};
#pragma GCC unroll 4
            for (int r = 0; r < Rows; ++r) {
                const __m256i a_even = _mm256_set1_epi32((*a)[r].even[dot]);
                const __m256i a_odd = _mm256_set1_epi32((*a)[r].odd[dot]);
                add_products(sums[r][0], a_even, a_odd, even[0], odd[0]);
                add_products(sums[r][1], a_even, a_odd, even[1], odd[1]);
            }
        }
    }
    const bool accumulate = product.accumulate;
#pragma GCC unroll 8
    for (int i = 0; i < 2 * Rows; ++i, c += sizeof(__m256i))
        store_256(c, accumulate ? _mm256_add_epi32(sums[i / 2][i % 2], load_256(c)) : sums[i / 2][i % 2]);
}

/// Two strips of B at a time stay in the host's first cache. A tile of A is widened when it is first needed.
[[CUBESIM_AVX2]] void multiply_in_room(const Int8Product& product, WideRoom& room, Prefetcher& next) {
    auto& [a, starts, strips] = room;
    const Count tiles = ceil_div(product.rows, tile_rows);
    const Count kept_tiles = product.columns > std::ssize(strips) ? tiles : 1;
    make_room(a, kept_tiles * product.depth);
    make_room(starts, tiles);

    next.spread_over(product.columns * tiles * product.depth);
    for (Fractals first = 0; first < product.columns; first += std::ssize(strips)) {
        const Fractals width = std::min(std::ssize(strips), product.columns - first);
        for (Fractals i = 0; i < width; ++i) widen_columns(product, first + i, strips[i]);
        for (Count tile = 0, top = 0; tile < tiles; ++tile, top += tile_rows) {
            WideRows* rows = &a[kept_tiles > 1 ? tile * product.depth : 0];
            if (first == 0) starts[tile] = widen_rows(product, top, rows);
            const auto multiply = product.rows - top > 2 ? multiply_tile<tile_rows> : multiply_tile<2>;
            for (Fractals i = 0; i < width; ++i)
                multiply(product, rows, starts[tile], strips[i], product.c_row(top, first + i), next);
        }
    }
}

[[CUBESIM_AVX2]] void sum_rows(const Int8Product product, std::byte* row_starts) {
    for (Elements top = 0; top < round_up(product.rows, fractal_rows); top += tile_rows) {
        const std::byte* rows = product.a_row(top);
        __m256i pairs[tile_rows] = {};  // at most 128 fractals deep, so these words cannot overflow
        for (Fractals step = 0; step < product.depth; ++step, rows += fractal_bytes) {
            for (int r = 0; r < tile_rows; ++r)
                pairs[r] = _mm256_add_epi16(
                    pairs[r], _mm256_maddubs_epi16(_mm256_set1_epi8(1), load_256(rows + r * data_block_bytes)));
        }
        for (__m256i& row : pairs) row = _mm256_madd_epi16(row, _mm256_set1_epi16(-l0b_bias));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(row_starts + top * sum_bytes), sum_each(pairs));
    }
}

}  // namespace

void detail::cancel_l0b_bias_avx2(const Int8Product& product, std::byte* row_starts) { sum_rows(product, row_starts); }

void detail::multiply_avx2(const Int8Product& product, Prefetcher& next) {
    // Behind a pointer, or GCC looks the thread's storage up again inside the loops.
    thread_local const auto room = std::make_unique<WideRoom>();
    multiply_in_room(product, *room, next);
}

}  // namespace cubesim
#endif
