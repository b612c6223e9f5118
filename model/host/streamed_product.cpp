#include "model/host/streamed_product.hpp"

#include <array>

#include "model/host/avx512.hpp"

namespace cubesim {

#ifdef __x86_64__
namespace {

constexpr Elements max_streamed_rows = 64;

/// A patch of B fills half of the host's registers: 16 depths of 64 columns.
constexpr int patch_dots = 4;
constexpr int patch_fractals = 4;
constexpr Elements patch_depth = patch_dots * dot_depth;
constexpr Elements patch_columns = patch_fractals * fractal_rows;

constexpr Count depths_fetched_ahead = 32;

using RowDots = std::array<std::int32_t, patch_dots>;

const std::byte* byte_at(const HostRows& matrix, Count row, Bytes column) {
    return matrix.start + row * matrix.pitch + column / data_block_bytes * matrix.strip_pitch +
           column % data_block_bytes;
}

/// As cancel_l0b_bias() does for a packed A.
[[CUBESIM_AVX512]] void add_row_starts(const HostRows a, const Int8Product& sums, Fractals columns) {
    for (Count row = 0; row < a.rows; ++row) {
        __m256i lanes = _mm256_setzero_si256();
        for (Bytes depth = 0; depth < a.bytes; depth += data_block_bytes) {
            const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), load_256(byte_at(a, row, depth)));
            lanes = _mm256_add_epi32(lanes, _mm256_madd_epi16(pairs, _mm256_set1_epi16(-l0b_bias)));
        }
        const __m256i four[4] = {lanes};
        const __m512i start = _mm512_set1_epi32(_mm_cvtsi128_si32(sum_each(four)));
        for (Fractals column = 0; column < columns; ++column) {
            std::byte* c = sums.c_row(row, column);
            _mm512_storeu_si512(c, _mm512_add_epi32(_mm512_loadu_si512(c), start));
        }
    }
}

[[CUBESIM_AVX512, gnu::always_inline]] inline void multiply_patch(const RowDots* a, Count rows, const std::byte* b,
                                                                  Bytes pitch, std::byte* c, Bytes c_pitch) {
    for (Count depth = depths_fetched_ahead; depth < depths_fetched_ahead + patch_depth; ++depth)
        prefetch_line(reinterpret_cast<std::intptr_t>(b) + depth * pitch);

    __m512i patch[patch_dots][patch_fractals];
#pragma GCC unroll 4
    for (int dot = 0; dot < patch_dots; ++dot, b += dot_depth * pitch) {
        interleave_depths(&patch[dot][0], b, pitch);
        interleave_depths(&patch[dot][2], b + data_block_bytes, pitch);
    }
    for (const RowDots* end = a + rows; a != end; ++a, c += sizeof(__m512i)) {
        __m512i sums[patch_fractals];
#pragma GCC unroll 4
        for (int j = 0; j < patch_fractals; ++j) sums[j] = _mm512_loadu_si512(c + j * c_pitch);
#pragma GCC unroll 4
        for (int dot = 0; dot < patch_dots; ++dot) {
            const __m512i row = _mm512_set1_epi32((*a)[dot]);
#pragma GCC unroll 4
            for (int j = 0; j < patch_fractals; ++j) add_dots(sums[j], patch[dot][j], row);
        }
#pragma GCC unroll 4
        for (int j = 0; j < patch_fractals; ++j) _mm512_storeu_si512(c + j * c_pitch, sums[j]);
    }
}

[[CUBESIM_AVX512]] void multiply_patches(const HostRows a, const HostRows b, const Int8Product sums) {
    const Bytes c_pitch = sums.c_row(0, 1) - sums.c;
    std::array<RowDots, max_streamed_rows> dots;
    for (Count depth = 0; depth < b.rows; depth += patch_depth) {
        for (Count row = 0; row < a.rows; ++row) dots[row] = load<RowDots>(byte_at(a, row, depth));
        for (Elements left = 0; left < b.bytes; left += patch_columns) {
            multiply_patch(dots.data(), a.rows, b.start + depth * b.pitch + left, b.pitch,
                           sums.c_row(0, left / fractal_rows), c_pitch);
        }
    }
}

}  // namespace

bool can_stream(HostIsa isa, const OperandView& a, const OperandView& b) {
    return isa == HostIsa::avx512_vnni && a.dtype == DType::int8 && !a.transposed && a.lines() <= max_streamed_rows &&
           b.transposed && !b.stored.is_blocked() && b.lines() % patch_columns == 0 && b.depth() % int8_depth == 0;
}

void multiply_streamed(const OperandView& a, const OperandView& b, const Int8Product& sums) {
    add_row_starts(a.stored, sums, b.lines() / fractal_rows);
    multiply_patches(a.stored, b.stored, sums);
}
#else
bool can_stream(HostIsa /*isa*/, const OperandView& /*a*/, const OperandView& /*b*/) { return false; }
void multiply_streamed(const OperandView& /*a*/, const OperandView& /*b*/, const Int8Product& /*sums*/) {}
#endif

}  // namespace cubesim
