#include "model/numbers/nz_layout.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"

namespace cubesim {
namespace {

/// Calls visit(nd offset, nz offset, bytes) for each block, a fractal at a time so that both sides stay in cache.
template <class Visit>
void for_each_block(const MatrixShape& shape, Bytes nd_size, Bytes nz_size, Visit visit) {
    if (nd_size < shape.bytes(Format::nd) || nz_size < shape.bytes(Format::nz)) {
        throw InputError("a buffer is too small for {} matrices of {} x {} bytes", shape.batches, shape.rows,
                         shape.row_bytes);
    }
    for (Count batch = 0; batch < shape.batches; ++batch) {
        for (Elements top = 0; top < shape.rows; top += fractal_rows) {
            for (Bytes column = 0; column < shape.row_bytes; column += data_block_bytes) {
                for (Elements row = top; row < std::min(top + fractal_rows, shape.rows); ++row) {
                    visit(batch * shape.matrix_bytes(Format::nd) + row * shape.row_bytes + column,
                          batch * shape.matrix_bytes(Format::nz) + nz_offset(shape.nz_height(), row, column),
                          std::min(data_block_bytes, shape.row_bytes - column));
                }
            }
        }
    }
}

}  // namespace

void nd_to_nz(const MatrixShape& shape, std::span<const std::byte> nd, std::span<std::byte> nz) {
    const Bytes padded = std::min(shape.bytes(Format::nz), std::ssize(nz));
    if (padded != shape.bytes(Format::nd)) std::ranges::fill(nz.first(padded), std::byte{});
    for_each_block(shape, std::ssize(nd), std::ssize(nz), [&](Bytes plain, Bytes blocked, Bytes bytes) {
        if (bytes == data_block_bytes) {
            std::memcpy(&nz[blocked], &nd[plain], data_block_bytes);  // a constant size makes it one move
        } else {
            std::memcpy(&nz[blocked], &nd[plain], bytes);
        }
    });
}

void nz_to_nd(const MatrixShape& shape, std::span<const std::byte> nz, std::span<std::byte> nd) {
    for_each_block(shape, std::ssize(nd), std::ssize(nz),
                   [&](Bytes plain, Bytes blocked, Bytes bytes) { std::memcpy(&nd[plain], &nz[blocked], bytes); });
}

}  // namespace cubesim
