// What the host's AVX-512 kernels share.
#pragma once

#ifdef __x86_64__
#include "model/host/avx2.hpp"
#include "model/host/fractal_layout.hpp"

namespace cubesim {

/// With the intrinsic, GCC 12 moves every sum to another register and back.
[[CUBESIM_AVX512, gnu::always_inline]] inline void add_dots(__m512i& sums, __m512i columns, __m512i row) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(columns), "v"(row));
}

/// Four depths of 32 columns become a row of dots for each of two fractals of L0B. That takes one permutation of words
/// and one of bytes for each.
[[CUBESIM_AVX512]] inline void interleave_depths(__m512i* dots, const std::byte* src, Bytes pitch) {
    const __m512i left = _mm512_setr_epi32(0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27);
    const __m512i right = _mm512_add_epi32(left, _mm512_set1_epi32(4));
    const __m512i by_column = _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    const __m512i bias = _mm512_set1_epi8(static_cast<char>(l0b_bias));
    __m512i halves[2];
    for (int half = 0; half < 2; ++half) {
        const std::byte* depths = src + half * pitch * 2;
        halves[half] = _mm512_xor_si512(
            _mm512_inserti32x8(_mm512_castsi256_si512(load_256(depths)), load_256(depths + pitch), 1), bias);
    }
    dots[0] = _mm512_shuffle_epi8(_mm512_permutex2var_epi32(halves[0], left, halves[1]), by_column);
    dots[1] = _mm512_shuffle_epi8(_mm512_permutex2var_epi32(halves[0], right, halves[1]), by_column);
}

}  // namespace cubesim
#endif
