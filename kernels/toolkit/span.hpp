#pragma once

#include <algorithm>
#include <iterator>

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

/// The pieces of a span, for a range-based loop. The last one takes the remainder.
struct Pieces {
    Span rest;
    Elements piece_size;

    Pieces begin() const { return *this; }
    static std::default_sentinel_t end() { return {}; }
    bool operator==(std::default_sentinel_t /*end*/) const { return rest.size <= 0; }
    Span operator*() const { return rest.piece(0, piece_size); }
    void operator++() { rest = {rest.first + piece_size, rest.size - piece_size}; }
};

inline Pieces cut(Span whole, Elements piece_size) { return {whole, piece_size}; }
inline Pieces cut(Elements size, Elements piece_size) { return {{0, size}, piece_size}; }

/// Every core gets count / cores items, and the first cores one more until none is left.
inline Span even_share(Count core, Count cores, Count count) {
    const Count each = count / cores;
    const Count left = count % cores;
    return {core * each + std::min(core, left), each + (core < left ? 1 : 0)};
}

/// How many cores have work if each takes as few items as it can.
inline Count busy_cores(Count items, Count cores) { return ceil_div(items, ceil_div(items, cores)); }

}  // namespace cubesim
