#include "model/host/fractal_layout.hpp"

#include <algorithm>

#include "model/host/avx512.hpp"

namespace cubesim {
namespace {

template <class Value, std::size_t Rows>
std::array<Value, Rows * data_block_bytes / sizeof(Value)> gathered(const Tiles& tiles, Count index) {
    std::array<Value, Rows * data_block_bytes / sizeof(Value)> tile;
    for (std::size_t row = 0; row < Rows; ++row) {
        std::memcpy(&tile[row * data_block_bytes / sizeof(Value)], tiles.start + index * tiles.step + row * tiles.pitch,
                    data_block_bytes);
    }
    return tile;
}

/// Interleaves each four depths of each tile. It goes along the rows, since those of a plain weight often share a set
/// of the host's cache.
template <auto Interleave>
void for_each_dot_row(const FractalPairs pairs, const Tiles tiles) {
    for (Count dot = 0; dot < int8_depth / dot_depth; ++dot) {
        std::byte* first = pairs.start + dot * dot_row_bytes;
        const std::byte* src = tiles.start + dot * dot_depth * tiles.pitch;
        for (Count i = 0; i < tiles.count; ++i, first += pairs.step)
            Interleave(first, first + pairs.second, src + i * tiles.step, tiles.pitch);
    }
}

#ifdef __x86_64__
[[CUBESIM_AVX512]] void interleave_avx512(std::byte* first, std::byte* second, const std::byte* src, Bytes pitch) {
    __m512i dots[2];
    interleave_depths(dots, src, pitch);
    _mm512_storeu_si512(first, dots[0]);
    _mm512_storeu_si512(second, dots[1]);
}

/// Bytes and then words. Each half of a register holds the columns of one fractal.
[[CUBESIM_AVX2]] void interleave_avx2(std::byte* first, std::byte* second, const std::byte* src, Bytes pitch) {
    const __m256i bias = _mm256_set1_epi8(static_cast<char>(l0b_bias));
    __m256i depths[dot_depth];
    for (int i = 0; i < dot_depth; ++i) depths[i] = _mm256_xor_si256(load_256(src + i * pitch), bias);
    const __m256i upper[2] = {_mm256_unpacklo_epi8(depths[0], depths[1]), _mm256_unpackhi_epi8(depths[0], depths[1])};
    const __m256i lower[2] = {_mm256_unpacklo_epi8(depths[2], depths[3]), _mm256_unpackhi_epi8(depths[2], depths[3])};
    for (int half = 0; half < 2; ++half) {
        const __m256i left = _mm256_unpacklo_epi16(upper[half], lower[half]);
        const __m256i right = _mm256_unpackhi_epi16(upper[half], lower[half]);
        store_256(first + half * sizeof(__m256i), _mm256_permute2x128_si256(left, right, 0x20));
        store_256(second + half * sizeof(__m256i), _mm256_permute2x128_si256(left, right, 0x31));
    }
}

/// Four dots of eight columns. Each half of a register transposes those of four columns.
[[CUBESIM_AVX2]] void transpose_dots_avx2(std::byte* dst, const std::byte* src, Bytes pitch) {
    __m256i columns[4];
    for (int i = 0; i < 4; ++i) {
        const __m256i both = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(src + (i + 4) * pitch),
                                                 reinterpret_cast<const __m128i*>(src + i * pitch));
        columns[i] = _mm256_xor_si256(both, _mm256_set1_epi8(static_cast<char>(l0b_bias)));
    }
    const __m256i left[2] = {_mm256_unpacklo_epi32(columns[0], columns[1]),
                             _mm256_unpackhi_epi32(columns[0], columns[1])};
    const __m256i right[2] = {_mm256_unpacklo_epi32(columns[2], columns[3]),
                              _mm256_unpackhi_epi32(columns[2], columns[3])};
    for (int half = 0; half < 2; ++half, dst += 2 * dot_row_bytes) {
        store_256(dst, _mm256_unpacklo_epi64(left[half], right[half]));
        store_256(dst + dot_row_bytes, _mm256_unpackhi_epi64(left[half], right[half]));
    }
}

[[CUBESIM_AVX2]] void store_l0b_fractals_avx2(std::byte* dst, const Tiles tiles) {
    constexpr Elements half = fractal_rows / 2;
    for (Count i = 0; i < tiles.count; ++i, dst += fractal_bytes) {
        for (Elements depth = 0; depth < int8_depth; depth += int8_depth / 2) {
            for (Elements column = 0; column < fractal_rows; column += half) {
                transpose_dots_avx2(dst + l0b_offset(depth, column),
                                    tiles.start + i * tiles.step + column * tiles.pitch + depth, tiles.pitch);
            }
        }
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
                __builtin_prefetch(src + ahead, 0, 2);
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

void store_l0a_fractals(HostIsa isa, std::byte* dst, const Tiles& tiles) {
    vectorised(isa, [=] {
        for (Count i = 0; i < tiles.count; ++i) {
            for (Count row = 0; row < fractal_rows; ++row) {
                std::memcpy(dst + i * fractal_bytes + row * data_block_bytes,
                            tiles.start + i * tiles.step + row * tiles.pitch, data_block_bytes);
            }
        }
    });
}

void store_l0b_fractals([[maybe_unused]] HostIsa isa, std::byte* dst, const Tiles& tiles) {
#ifdef __x86_64__
    if (isa != HostIsa::portable) return detail::with_avx2([&] { store_l0b_fractals_avx2(dst, tiles); });
#endif
    for (Count i = 0; i < tiles.count; ++i) {
        auto dots = transposed<std::uint32_t, fractal_rows>(gathered<std::uint32_t, fractal_rows>(tiles, i));
        for (std::uint32_t& dot : dots) dot ^= 0x01010101U * l0b_bias;
        store(dst, i, dots);
    }
}

void store_l0a_pairs(HostIsa isa, const FractalPairs& pairs, const Tiles& tiles) {
    vectorised(isa, [=] {
        for (Count i = 0; i < tiles.count; ++i) {
            const auto rows = transposed<std::uint8_t, int8_depth>(gathered<std::uint8_t, int8_depth>(tiles, i));
            std::memcpy(pairs.start + i * pairs.step, rows.data(), fractal_bytes);
            std::memcpy(pairs.start + i * pairs.step + pairs.second, rows.data() + fractal_bytes, fractal_bytes);
        }
    });
}

void store_l0b_pairs([[maybe_unused]] HostIsa isa, const FractalPairs& pairs, const Tiles& tiles) {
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
    store_l0b_pairs(isa, {dst, step, 2 * step},
                    {reinterpret_cast<const std::byte*>(paired.data()), 2 * data_block_bytes, data_block_bytes, 2});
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

}  // namespace cubesim
