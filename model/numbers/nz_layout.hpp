// NZ, the blocked layout that the cube reads: a matrix is cut into strips one block wide, stored one after another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/quantities.hpp"
#include "base/shape.hpp"

namespace cubesim {

/// Where byte `column` of row `row` lies when each strip is `height` rows high.
constexpr Bytes nz_offset(Elements height, Elements row, Bytes column) {
    return (column / data_block_bytes * height + row) * data_block_bytes + column % data_block_bytes;
}

/// `batches` matrices of any element type, so columns are counted in bytes.
struct MatrixShape {
    Count batches = 1;
    Elements rows = 0;
    Bytes row_bytes = 0;

    constexpr Elements nz_height() const { return round_up(rows, fractal_rows); }
    constexpr Bytes matrix_bytes(Format format) const {
        return format == Format::nz ? nz_height() * round_up(row_bytes, data_block_bytes) : rows * row_bytes;
    }
    constexpr Bytes bytes(Format format) const { return batches * matrix_bytes(format); }
};

/// Pads with zeros. The two buffers must not overlap.
void nd_to_nz(const MatrixShape& shape, std::span<const std::byte> nd, std::span<std::byte> nz);
void nz_to_nd(const MatrixShape& shape, std::span<const std::byte> nz, std::span<std::byte> nd);

}  // namespace cubesim
