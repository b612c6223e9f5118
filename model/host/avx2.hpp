// What the host's AVX2 kernels share.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>

#include "base/host/host_isa.hpp"

namespace cubesim {

[[CUBESIM_AVX2]] inline __m256i load_256(const void* bytes) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(bytes));
}
[[CUBESIM_AVX2]] inline void store_256(void* bytes, __m256i value) {
    _mm256_storeu_si256(static_cast<__m256i*>(bytes), value);
}

/// Without it, GCC 12 regroups a chain of additions until it runs out of registers.
[[CUBESIM_AVX2]] inline void keep_in_order(__m256i& sums) { asm("" : "+x"(sums)); }

/// Every other int8, as words.
[[CUBESIM_AVX2]] inline __m256i even_bytes(__m256i bytes) { return _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8); }
[[CUBESIM_AVX2]] inline __m256i odd_bytes(__m256i bytes) { return _mm256_srai_epi16(bytes, 8); }

/// The sum of the int32 lanes of each of four registers.
[[CUBESIM_AVX2]] inline __m128i sum_each(const __m256i* four) {
    const __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(four[0], four[1]), _mm256_hadd_epi32(four[2], four[3]));
    return _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
}

}  // namespace cubesim
#endif
