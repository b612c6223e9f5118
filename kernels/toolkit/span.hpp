#pragma once

#include <algorithm>

#include "base/quantities.hpp"

namespace cubesim {

/// A run of rows, columns or depths.
struct Span {
    Elements first = 0;
    Elements size = 0;

    Elements end() const { return first + size; }
    Count pieces(Elements piece_size) const { return ceil_div(size, piece_size); }
    /// The last piece takes the remainder.
    Span piece(Count index, Elements piece_size) const {
        return {first + index * piece_size, std::min(piece_size, size - index * piece_size)};
    }
    bool operator==(const Span&) const = default;
};

}  // namespace cubesim
