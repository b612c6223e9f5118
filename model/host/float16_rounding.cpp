#include "model/host/float16_rounding.hpp"

#include <immintrin.h>

namespace cubesim {
namespace {

/// Returns how many it has rounded: a multiple of eight.
[[CUBESIM_AVX2]] Elements round_by_eights(std::byte* dst, const std::byte* src, Elements count, OverflowMode mode) {
    const bool saturate = mode == OverflowMode::saturate;
    const __m256 highest = _mm256_set1_ps(Float16::widen(saturate ? Float16::largest : Float16::infinity));
    const __m256 for_nan = _mm256_set1_ps(Float16::widen(saturate ? 0 : Float16::device_nan));
    Elements done = 0;
    for (; done + 8 <= count; done += 8) {
        const __m256 values = _mm256_loadu_ps(reinterpret_cast<const float*>(src) + done);
        const __m256 clamped = _mm256_min_ps(_mm256_max_ps(values, -highest), highest);
        const __m256 numbers = _mm256_blendv_ps(clamped, for_nan, _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
        store(dst, done / 8, _mm256_cvtps_ph(numbers, _MM_FROUND_TO_NEAREST_INT));
    }
    return done;
}

}  // namespace

void round_to_float16(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, OverflowMode mode) {
    for (Elements i = isa == HostIsa::portable ? 0 : round_by_eights(dst, src, count, mode); i < count; ++i)
        store(dst, i, Float16::round(load<float>(src, i), mode));
}

}  // namespace cubesim
