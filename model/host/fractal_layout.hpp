// How the host holds a fractal of L0B. Only the cube reads that buffer, so the order inside a fractal is the host's
// to choose: groups of four depths, each with all 16 columns, and every byte raised by 128. That is the unsigned
// operand of a VNNI dot product. L0A and L0C are held as on the chip.
#pragma once

#include <array>

#include "base/host/host_isa.hpp"
#include "base/numbers/dtype.hpp"
#include "base/quantities.hpp"

namespace cubesim {

constexpr Elements dot_depth = 4;
constexpr Bytes dot_row_bytes = dot_depth * fractal_rows;
constexpr std::int32_t l0b_bias = 128;

constexpr Bytes l0b_offset(Elements depth, Elements column) {
    return depth / dot_depth * dot_row_bytes + column * dot_depth + depth % dot_depth;
}

/// Interleaving the halves of an array rotates the bits of its indices, so log2(Rows) rounds transpose it.
template <class Value, std::size_t Rows, std::size_t Size>
std::array<Value, Size> transposed(const std::array<Value, Size>& matrix) {
    if constexpr (Rows == 1) {
        return matrix;
    } else {
        std::array<Value, Size> shuffled;
        for (std::size_t i = 0; i < Size / 2; ++i) {
            shuffled[2 * i] = matrix[i];
            shuffled[2 * i + 1] = matrix[i + Size / 2];
        }
        return transposed<Value, Rows / 2>(shuffled);
    }
}

/// Sign-extends the two halves of each byte of a block, the low one first.
inline void unpack_int4_block(std::byte* dst, const std::byte* block) {
#pragma omp simd
    for (Bytes i = 0; i < data_block_bytes; ++i) {
        const std::uint8_t raised = load<std::uint8_t>(block, i) ^ 0x88;
        store(dst, 2 * i, static_cast<std::uint8_t>((raised & 15) - 8));
        store(dst, 2 * i + 1, static_cast<std::uint8_t>((raised >> 4) - 8));
    }
}

/// Tiles in the host's memory, whose rows are 32 bytes long.
struct Tiles {
    const std::byte* start = nullptr;
    Bytes pitch = data_block_bytes;  ///< between two rows
    Bytes step = 0;                  ///< between two tiles
    Count count = 1;
};

/// Tiles of 16 lines x 32 depths into fractals that follow one another.
void store_l0a_fractals(HostIsa isa, std::byte* dst, const Tiles& tiles);
void store_l0b_fractals(HostIsa isa, std::byte* dst, const Tiles& tiles);

/// Where each tile goes, as two fractals.
struct FractalPairs {
    std::byte* start = nullptr;
    Bytes second = 0;  ///< from the first fractal of a pair
    Bytes step = 0;    ///< between two pairs
};

/// Tiles of 32 depths x 32 lines, which are transposed.
void store_l0a_pairs(HostIsa isa, const FractalPairs& pairs, const Tiles& tiles);
void store_l0b_pairs(HostIsa isa, const FractalPairs& pairs, const Tiles& tiles);

/// 64 depths x 64 columns of int4 into four fractals of L0B, `step` apart.
void store_l0b_int4_tile(HostIsa isa, std::byte* dst, Bytes step, const std::byte* src);

/// 16 x 16 elements of 16 bits.
using HalfFractal = std::array<std::uint16_t, fractal_rows * fractal_rows>;
HalfFractal transposed_fractal(HostIsa isa, const std::byte* src);

/// Plain rows into NZ strips. A ragged row is filled up with zeros.
void store_strips(HostIsa isa, std::byte* strips, Bytes strip_pitch, const std::byte* matrix, Bytes pitch, Count rows,
                  Bytes row_bytes);

}  // namespace cubesim
