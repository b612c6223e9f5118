#include "model/host/fractal_layout.hpp"

#include <immintrin.h>

namespace cubesim {
namespace {

using Square = std::array<std::uint8_t, 2 * fractal_bytes>;

/// Interleaves four depths of 32 columns with one permutation of words and one of bytes for each half.
[[CUBESIM_AVX512]] void store_l0b_pair_avx512(std::byte* first, std::byte* second, const std::byte* src) {
    const __m512i left = _mm512_setr_epi32(0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27);
    const __m512i right = _mm512_add_epi32(left, _mm512_set1_epi32(4));
    const __m512i by_column = _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    const __m512i bias = _mm512_set1_epi8(static_cast<char>(l0b_bias));
    for (Bytes row = 0; row < fractal_bytes; row += dot_row_bytes) {
        const __m512i upper = _mm512_xor_si512(_mm512_loadu_si512(src + 2 * row), bias);
        const __m512i lower = _mm512_xor_si512(_mm512_loadu_si512(src + 2 * row + dot_row_bytes), bias);
        _mm512_storeu_si512(first + row, _mm512_shuffle_epi8(_mm512_permutex2var_epi32(upper, left, lower), by_column));
        _mm512_storeu_si512(second + row,
                            _mm512_shuffle_epi8(_mm512_permutex2var_epi32(upper, right, lower), by_column));
    }
}

/// Interleaves bytes and then words. Each half of a register holds the columns of one fractal.
[[CUBESIM_AVX2]] void store_l0b_pair_avx2(std::byte* first, std::byte* second, const std::byte* src) {
    const __m256i bias = _mm256_set1_epi8(static_cast<char>(l0b_bias));
    for (Bytes row = 0; row < fractal_bytes; row += dot_row_bytes) {
        __m256i depths[dot_depth];
        for (int i = 0; i < dot_depth; ++i)
            depths[i] = _mm256_xor_si256(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(src + 2 * row) + i), bias);
        const __m256i upper[2] = {_mm256_unpacklo_epi8(depths[0], depths[1]),
                                  _mm256_unpackhi_epi8(depths[0], depths[1])};
        const __m256i lower[2] = {_mm256_unpacklo_epi8(depths[2], depths[3]),
                                  _mm256_unpackhi_epi8(depths[2], depths[3])};
        for (int half = 0; half < 2; ++half) {
            const __m256i left = _mm256_unpacklo_epi16(upper[half], lower[half]);
            const __m256i right = _mm256_unpackhi_epi16(upper[half], lower[half]);
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(first + row) + half,
                                _mm256_permute2x128_si256(left, right, 0x20));
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(second + row) + half,
                                _mm256_permute2x128_si256(left, right, 0x31));
        }
    }
}

}  // namespace

void store_l0b_fractal(HostIsa isa, std::byte* dst, const std::byte* src) {
    vectorised(isa, [=] {
        auto dots =
            transposed<std::uint32_t, fractal_rows>(load<std::array<std::uint32_t, fractal_bytes / dot_depth>>(src));
        for (std::uint32_t& dot : dots) dot ^= 0x01010101U * l0b_bias;
        store(dst, 0, dots);
    });
}

void store_l0b_pair(HostIsa isa, std::byte* first, std::byte* second, const std::byte* src) {
    if (isa == HostIsa::avx512_vnni) return store_l0b_pair_avx512(first, second, src);
    if (isa == HostIsa::avx2) return store_l0b_pair_avx2(first, second, src);
    for (Count row = 0; row < fractal_depth / dot_depth; ++row) {
        auto dots = transposed<std::uint8_t, dot_depth>(load<std::array<std::uint8_t, 2 * dot_row_bytes>>(src, row));
        for (std::uint8_t& byte : dots) byte ^= l0b_bias;
        std::memcpy(first + row * dot_row_bytes, dots.data(), dot_row_bytes);
        std::memcpy(second + row * dot_row_bytes, dots.data() + dot_row_bytes, dot_row_bytes);
    }
}

void store_l0a_pair(HostIsa isa, std::byte* first, std::byte* second, const std::byte* src) {
    vectorised(isa, [=] {
        const Square rows = transposed<std::uint8_t, fractal_depth>(load<Square>(src));
        std::memcpy(first, rows.data(), fractal_bytes);
        std::memcpy(second, rows.data() + fractal_bytes, fractal_bytes);
    });
}

}  // namespace cubesim
