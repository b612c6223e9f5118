// The host's fast ways of taking sums out of L0C. model/units/fixpipe.cpp has the rule that they must agree with.
#pragma once

#include <span>

#include "base/host/host_isa.hpp"
#include "base/numbers/dtype.hpp"
#include "model/numbers/scale_word.hpp"

namespace cubesim {

/// Sums in strips of 16 columns, as L0C holds them, and the plain rows that they go to.
struct SumBlock {
    const std::byte* sums;
    Elements rows;
    Elements columns;
    std::byte* dst;
    Bytes pitch;
    Elements height = round_up(rows, fractal_rows);  ///< from one strip to the next

    /// One row of the strip that holds `column`.
    const std::byte* strip_row(Elements row, Elements column) const {
        return sums + (column / fractal_rows * height + row) * fractal_rows * sum_bytes;
    }
    std::int32_t sum(Elements row, Elements column) const {
        return load<std::int32_t>(strip_row(row, column), column % fractal_rows);
    }
    std::byte* row_start(Elements row) const { return dst + row * pitch; }
};

void copy_sums(HostIsa isa, const SumBlock& block);

/// To float16 or int8, for words that have no pre-shift. There is one for each column, up to whole strips.
void multiply_sums(HostIsa isa, const SumBlock& block, std::span<const ScaleWord> words, DType to);

}  // namespace cubesim
