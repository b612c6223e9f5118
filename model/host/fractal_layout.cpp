#include "model/host/fractal_layout.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>

#include "model/host/lookahead.hpp"

namespace cubesim {
namespace {

using WeightTile = std::array<std::uint8_t, 2 * fractal_bytes>;

void prefetch_beyond(const std::byte* line, Bytes distance) {
    prefetch_line(reinterpret_cast<std::uintptr_t>(line) + distance);
}

/// Interleaves each four depths of each tile. It goes along the rows, since those of
/// a plain weight often share a set of the host's cache, and asks for the rows that the next loads are likely to want.
template <auto Interleave>
void for_each_dot_row(const L0bPairs pairs, const WeightTiles tiles) {
    const Bytes ahead = 2 * int8_depth * tiles.pitch;
    for (Count dot = 0; dot < int8_depth / dot_depth; ++dot) {
        std::byte* first = pairs.start + dot * dot_row_bytes;
        const std::byte* depths = tiles.start + dot * dot_depth * tiles.pitch;
        for (Count i = 0; i < pairs.count; ++i) {
            const std::byte* src = depths + i * tiles.step;
            if (tiles.fetch_ahead && (tiles.step != data_block_bytes || i % 2 == 0 || i + 1 == pairs.count)) {
                for (int depth = 0; depth < dot_depth; ++depth) prefetch_beyond(src, ahead + depth * tiles.pitch);
            }
            Interleave(first + i * pairs.step, first + i * pairs.step + pairs.second, src, tiles.pitch);
        }
    }
}

#ifdef __x86_64__
[[CUBESIM_AVX2]] __m256i load_block(const std::byte* block) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(block));
}

/// One permutation of words and one of bytes for each half.
[[CUBESIM_AVX512]] void interleave_avx512(std::byte* first, std::byte* second, const std::byte* src, Bytes pitch) {
    const __m512i left = _mm512_setr_epi32(0, 8, 16, 24, 1, 9, 17, 25, 2, 10, 18, 26, 3, 11, 19, 27);
    const __m512i right = _mm512_add_epi32(left, _mm512_set1_epi32(4));
    const __m512i by_column = _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    const __m512i bias = _mm512_set1_epi8(static_cast<char>(l0b_bias));
    __m512i halves[2];
    for (int half = 0; half < 2; ++half) {
        const std::byte* depths = src + half * pitch * 2;
        halves[half] = _mm512_xor_si512(
            _mm512_inserti32x8(_mm512_castsi256_si512(load_block(depths)), load_block(depths + pitch), 1), bias);
    }
    _mm512_storeu_si512(first, _mm512_shuffle_epi8(_mm512_permutex2var_epi32(halves[0], left, halves[1]), by_column));
    _mm512_storeu_si512(second, _mm512_shuffle_epi8(_mm512_permutex2var_epi32(halves[0], right, halves[1]), by_column));
}

/// Bytes and then words. Each half of a register holds the columns of one fractal.
[[CUBESIM_AVX2]] void interleave_avx2(std::byte* first, std::byte* second, const std::byte* src, Bytes pitch) {
    const __m256i bias = _mm256_set1_epi8(static_cast<char>(l0b_bias));
    __m256i depths[dot_depth];
    for (int i = 0; i < dot_depth; ++i) depths[i] = _mm256_xor_si256(load_block(src + i * pitch), bias);
    const __m256i upper[2] = {_mm256_unpacklo_epi8(depths[0], depths[1]), _mm256_unpackhi_epi8(depths[0], depths[1])};
    const __m256i lower[2] = {_mm256_unpacklo_epi8(depths[2], depths[3]), _mm256_unpackhi_epi8(depths[2], depths[3])};
    for (int half = 0; half < 2; ++half) {
        const __m256i left = _mm256_unpacklo_epi16(upper[half], lower[half]);
        const __m256i right = _mm256_unpackhi_epi16(upper[half], lower[half]);
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(first) + half, _mm256_permute2x128_si256(left, right, 0x20));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(second) + half, _mm256_permute2x128_si256(left, right, 0x31));
    }
}
#endif

void interleave_portable(std::byte* first, std::byte* second, const std::byte* src, Bytes pitch) {
    std::array<std::uint8_t, 2 * dot_row_bytes> depths;
    for (int i = 0; i < dot_depth; ++i) std::memcpy(&depths[i * data_block_bytes], src + i * pitch, data_block_bytes);
    auto dots = transposed<std::uint8_t, dot_depth>(depths);
    for (std::uint8_t& byte : dots) byte ^= l0b_bias;
    std::memcpy(first, dots.data(), dot_row_bytes);
    std::memcpy(second, dots.data() + dot_row_bytes, dot_row_bytes);
}

/// Strips often lie a multiple of 4 KiB apart, and so share a set of the host's cache: finish its lines in one go.
void copy_rows_to_strips(std::byte* strips, Bytes strip_pitch, const std::byte* matrix, Bytes pitch, Count rows,
                         Bytes row_bytes) {
    constexpr Count together = 4;
    const Count whole = row_bytes / data_block_bytes;
    for (Count top = 0; top < rows; top += together) {
        const Count bottom = std::min(top + together, rows);
        const Bytes ahead = bottom + 2 * together <= rows ? 2 * together * pitch : 0;
        for (Count strip = 0; strip < whole; ++strip) {
            for (Count row = top; row < bottom; ++row) {
                const std::byte* src = matrix + row * pitch + strip * data_block_bytes;
                prefetch_beyond(src, ahead);
                std::memcpy(strips + strip * strip_pitch + row * data_block_bytes, src, data_block_bytes);
            }
        }
    }
    for (Count row = 0; row < rows && row_bytes % data_block_bytes != 0; ++row) {
        std::byte* dst = strips + whole * strip_pitch + row * data_block_bytes;
        std::memset(dst, 0, data_block_bytes);
        std::memcpy(dst, matrix + row * pitch + whole * data_block_bytes, row_bytes % data_block_bytes);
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

void store_l0b_pairs([[maybe_unused]] HostIsa isa, const L0bPairs& pairs, const WeightTiles& tiles) {
#ifdef __x86_64__
    if (isa == HostIsa::avx512_vnni)
        return detail::with_avx512([&] { for_each_dot_row<interleave_avx512>(pairs, tiles); });
    if (isa == HostIsa::avx2) return detail::with_avx2([&] { for_each_dot_row<interleave_avx2>(pairs, tiles); });
#endif
    for_each_dot_row<interleave_portable>(pairs, tiles);
}

/// With each two depths of a column in one byte, the tile is two of int8, side by side.
void store_l0b_int4_tile(HostIsa isa, std::byte* dst, Bytes step, const std::byte* src) {
    std::array<std::uint16_t, int8_depth * data_block_bytes> paired;
    vectorised(isa, [&paired, src] {
        for (Count row = 0; row < int8_depth; ++row) {
#pragma omp simd
            for (Bytes column = 0; column < data_block_bytes; ++column) {
                const std::uint16_t even = load<std::uint8_t>(src, 2 * row * data_block_bytes + column);
                const std::uint16_t odd = load<std::uint8_t>(src, (2 * row + 1) * data_block_bytes + column);
                paired[row * data_block_bytes + column] =
                    ((even | even << 4) & 0x0F0F) | ((odd << 4 | odd << 8) & 0xF0F0);
            }
        }
    });
    store_l0b_pairs(isa, {dst, step, 2 * step, 2},
                    {reinterpret_cast<const std::byte*>(paired.data()), 2 * data_block_bytes, data_block_bytes});
}

HalfFractal transposed_fractal(HostIsa isa, const std::byte* src) {
    HalfFractal result;
    vectorised(isa, [&] { result = transposed<std::uint16_t, fractal_rows>(load<HalfFractal>(src)); });
    return result;
}

void store_strips(HostIsa isa, std::byte* strips, Bytes strip_pitch, const std::byte* matrix, Bytes pitch, Count rows,
                  Bytes row_bytes) {
    vectorised(isa, [=] { copy_rows_to_strips(strips, strip_pitch, matrix, pitch, rows, row_bytes); });
}

void store_l0a_pair(HostIsa isa, std::byte* first, std::byte* second, const std::byte* src) {
    vectorised(isa, [=] {
        const WeightTile rows = transposed<std::uint8_t, int8_depth>(load<WeightTile>(src));
        std::memcpy(first, rows.data(), fractal_bytes);
        std::memcpy(second, rows.data() + fractal_bytes, fractal_bytes);
    });
}

}  // namespace cubesim
