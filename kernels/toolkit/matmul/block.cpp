#include "kernels/toolkit/matmul/block.hpp"

namespace cubesim {
namespace {

/// Pieces of a rectangle, with either axis varying fastest.
struct PieceGrid {
    Span m;
    Span n;
    Elements piece_m;
    Elements piece_n;
    bool m_fastest;

    Count size() const { return m.pieces(piece_m) * n.pieces(piece_n); }
    Span rows(Count index) const {
        return m.piece(m_fastest ? index % m.pieces(piece_m) : index / n.pieces(piece_n), piece_m);
    }
    Span columns(Count index) const {
        return n.piece(m_fastest ? index / m.pieces(piece_m) : index % n.pieces(piece_n), piece_n);
    }
};

}  // namespace

Generator<OutputBlock> blocks_of(Generator<Pass> passes, BlockShape shape) {
    OutputBlock block;
    for (const Pass& pass : passes) {
        block.pass = pass;
        block.index = 0;
        const PieceGrid tiles{pass.m, pass.n, shape.a.across * shape.m, shape.b.across * shape.n, shape.m_first};
        for (Count tile = 0; tile < tiles.size(); ++tile) {
            block.m_tile = tiles.rows(tile);
            block.n_tile = tiles.columns(tile);
            const PieceGrid blocks{block.m_tile, block.n_tile, shape.m, shape.n, !shape.m_first};
            for (Count place = 0; place < blocks.size(); ++place, ++block.index, ++block.serial) {
                block.m = blocks.rows(place);
                block.n = blocks.columns(place);
                block.ends_pass = tile + 1 == tiles.size() && place + 1 == blocks.size();
                co_yield block;
            }
        }
    }
}

}  // namespace cubesim
