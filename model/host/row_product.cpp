#include "model/host/row_product.hpp"

#include <array>
#include <numeric>
#include <vector>

#include "model/host/avx2.hpp"

namespace cubesim {

#ifdef __x86_64__
namespace {

[[CUBESIM_AVX2]] void add_word_products(__m256i& sums, __m256i a, __m256i b) {
    sums = _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
    keep_in_order(sums);
}

[[CUBESIM_AVX2]] void add_four_sums(const Int8Product& sums, Elements column, __m128i four) {
    auto* place = reinterpret_cast<__m128i*>(sums.c_row(0, column / fractal_rows) + column % fractal_rows * sum_bytes);
    _mm_storeu_si128(place, _mm_add_epi32(four, _mm_loadu_si128(place)));
}

/// For a B that is stored as (k, n): `Blocks` blocks of 32 columns, two depths at a time.
template <int Blocks>
[[CUBESIM_AVX2]] void multiply_stored_columns(const std::byte* a_pairs, const HostRows b, Elements left,
                                              const Int8Product& sums, Prefetcher& next) {
    constexpr Count depths_per_step = fractal_rows / Blocks;
    __m256i even[Blocks][2] = {};
    __m256i odd[Blocks][2] = {};
    const std::byte* row = b.start + left / data_block_bytes * b.strip_pitch;
    for (Count depth = 0; depth < b.rows; depth += depths_per_step, a_pairs += depths_per_step * sizeof(std::int16_t)) {
        next.step();
#pragma GCC unroll 8
        for (int pair = 0; pair < depths_per_step / 2; ++pair, row += 2 * b.pitch) {
            const __m256i a = _mm256_set1_epi32(load<std::int32_t>(a_pairs, pair));
#pragma GCC unroll 2
            for (int i = 0; i < Blocks; ++i) {
                const __m256i upper = load_256(row + i * b.strip_pitch);
                const __m256i lower = load_256(row + i * b.strip_pitch + b.pitch);
                const __m256i both[2] = {_mm256_unpacklo_epi16(upper, lower), _mm256_unpackhi_epi16(upper, lower)};
                for (int half = 0; half < 2; ++half) {
                    add_word_products(even[i][half], a, even_bytes(both[half]));
                    add_word_products(odd[i][half], a, odd_bytes(both[half]));
                }
            }
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < 2 * Blocks; ++i) {
        const __m256i fours[2] = {_mm256_unpacklo_epi32(even[i / 2][i % 2], odd[i / 2][i % 2]),
                                  _mm256_unpackhi_epi32(even[i / 2][i % 2], odd[i / 2][i % 2])};
        for (int four = 0; four < 2; ++four) {
            const Elements column = left + i / 2 * int8_depth + i % 2 * 8 + four * 4;
            add_four_sums(sums, column, _mm256_castsi256_si128(fours[four]));
            add_four_sums(sums, column + fractal_rows, _mm256_extracti128_si256(fours[four], 1));
        }
    }
}

[[CUBESIM_AVX2]] void multiply_transposed(const std::byte* a, const HostRows b, const Int8Product& sums,
                                          Prefetcher& next) {
    thread_local std::vector<std::int16_t> words;
    words.resize(b.rows);
    std::int16_t* wide = words.data();
#pragma omp simd
    for (Count depth = 0; depth < b.rows; ++depth) wide[depth] = std::int16_t{load<std::int8_t>(a, depth)};
    const auto* pairs = reinterpret_cast<const std::byte*>(wide);
    Elements left = 0;
    for (; left + 2 * int8_depth <= b.bytes; left += 2 * int8_depth)
        multiply_stored_columns<2>(pairs, b, left, sums, next);
    if (left < b.bytes) multiply_stored_columns<1>(pairs, b, left, sums, next);
}

/// For a B that is stored as (n, k): each lane sums a part of the depths, and the lanes are added up at the end.
[[CUBESIM_AVX2]] void multiply_stored_rows(const std::byte* a, const HostRows b, const Int8Product& sums,
                                           Prefetcher& next) {
    constexpr int together = fractal_rows / 2;
    for (Count top = 0; top < b.rows; top += together) {
        __m256i lanes[together] = {};
        const std::byte* rows = b.start + top * b.pitch;
        for (Bytes depth = 0; depth < b.bytes; depth += data_block_bytes, rows += b.strip_pitch) {
            next.step();
            const __m256i a_even = even_bytes(load_256(a + depth));
            const __m256i a_odd = odd_bytes(load_256(a + depth));
#pragma GCC unroll 8
            for (int i = 0; i < together; ++i) {
                const __m256i block = load_256(rows + i * b.pitch);
                add_word_products(lanes[i], a_even, even_bytes(block));
                add_word_products(lanes[i], a_odd, odd_bytes(block));
            }
        }
#pragma GCC unroll 2
        for (int i = 0; i < together; i += 4) add_four_sums(sums, top + i, sum_each(lanes + i));
    }
}

/// So many products of a nibble and an int4 fit in a word.
constexpr Count max_int4_depth = 256;

/// Two rows of int4 times 64 columns of a B that is stored as (k, n). B's nibbles are raised by 8, to be unsigned.
[[CUBESIM_AVX2]] void multiply_int4_columns(const std::array<std::array<std::int8_t, max_int4_depth>, 2>& a,
                                            const std::array<std::int32_t, 2>& starts, const HostRows b, Elements left,
                                            const Int8Product& sums, Prefetcher& next) {
    __m256i words[2][2][2] = {};  // by row, by half of the bytes, and by nibble
    const std::byte* row = b.start;
    for (Count depth = 0; depth < b.rows; depth += 2, row += 2 * b.pitch) {
        if (depth % fractal_rows == 0) next.step();
        const __m256i upper = _mm256_xor_si256(load_256(row), _mm256_set1_epi8(static_cast<char>(0x88)));
        const __m256i lower = _mm256_xor_si256(load_256(row + b.pitch), _mm256_set1_epi8(static_cast<char>(0x88)));
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i) {
            const int half = i / 4, nibble = i / 2 % 2, r = i % 2;
            const __m256i both = half == 0 ? _mm256_unpacklo_epi8(upper, lower) : _mm256_unpackhi_epi8(upper, lower);
            const __m256i values = _mm256_and_si256(_mm256_srli_epi16(both, 4 * nibble), _mm256_set1_epi8(15));
            const __m256i pair =
                _mm256_set1_epi16(load<std::int16_t>(reinterpret_cast<const std::byte*>(&a[r][depth])));
            words[r][half][nibble] = _mm256_add_epi16(words[r][half][nibble], _mm256_maddubs_epi16(values, pair));
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < 16; ++i) {
        const int r = i / 8, half = i / 4 % 2, eight = i / 2 % 2, lane = i % 2;
        const __m256i(&nibbles)[2] = words[r][half];
        const __m256i columns =
            eight == 0 ? _mm256_unpacklo_epi16(nibbles[0], nibbles[1]) : _mm256_unpackhi_epi16(nibbles[0], nibbles[1]);
        const __m256i products =
            _mm256_cvtepi16_epi32(lane == 0 ? _mm256_castsi256_si128(columns) : _mm256_extracti128_si256(columns, 1));
        std::byte* c = sums.c_row(r, left / fractal_rows + 2 * lane + half) + eight * sizeof(__m256i);
        store_256(c, _mm256_add_epi32(load_256(c), _mm256_add_epi32(products, _mm256_set1_epi32(starts[r]))));
    }
}

[[CUBESIM_AVX2]] void multiply_int4(const OperandView& a, const OperandView& b, const Int8Product& sums,
                                    Prefetcher& next) {
    constexpr Elements block_values = fractal_depth(DType::int4);
    next.spread_over(b.lines() / block_values * b.depth() / fractal_rows);
    for (Elements first = 0; first < b.depth(); first += max_int4_depth) {
        std::array<std::array<std::int8_t, max_int4_depth>, 2> rows{};
        std::array<std::int32_t, 2> starts{};
        for (Count r = 0; r < a.lines(); ++r) {
            for (Elements depth = first; depth < std::min(first + max_int4_depth, a.depth()); depth += block_values)
                unpack_int4_block(reinterpret_cast<std::byte*>(&rows[r][depth - first]),
                                  a.part(r, 1, depth, block_values).stored.start);
            starts[r] = -8 * std::accumulate(rows[r].begin(), rows[r].end(), 0);
        }
        for (Elements left = 0; left < b.lines(); left += block_values)
            multiply_int4_columns(rows, starts, b.part(left, block_values, first, max_int4_depth).stored, left, sums,
                                  next);
    }
}

}  // namespace

bool can_multiply_in_place(HostIsa isa, const OperandView& a, const OperandView& b) {
    if (isa == HostIsa::portable || a.transposed || b.stored.bytes % data_block_bytes != 0) return false;
    if (a.dtype == DType::int4)
        return a.lines() <= max_rows_in_place && b.transposed && b.depth() % fractal_depth(DType::int4) == 0;
    return a.lines() == 1 && !a.stored.is_blocked() && b.stored.rows % fractal_rows == 0;
}

void multiply_in_place(const OperandView& a, const OperandView& b, const Int8Product& sums, Prefetcher& next) {
    if (a.dtype == DType::int4) return multiply_int4(a, b, sums, next);
    next.spread_over(b.lines() * b.depth() / (b.transposed ? fractal_bytes : fractal_bytes / 2));
    (b.transposed ? multiply_transposed : multiply_stored_rows)(a.stored.start, b.stored, sums, next);
}
#else
bool can_multiply_in_place(HostIsa /*isa*/, const OperandView& /*a*/, const OperandView& /*b*/) { return false; }
void multiply_in_place(const OperandView& /*a*/, const OperandView& /*b*/, const Int8Product& /*sums*/,
                       Prefetcher& /*next*/) {}
#endif

}  // namespace cubesim
