// The pieces that a matmul is cut into: a core takes passes, and a pass is cut into blocks of one L0C buffer each.
#pragma once

#include "base/generator.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim {

/// Which matrix of each tensor a pass uses, where tensors hold one for each batch or expert.
struct Matrices {
    Count x1 = 0;
    Count x2 = 0;
    Count scale = 0;
    Count bias = 0;
    Count out = 0;
};

/// One call of the matmul loop: a rectangle of the output and a range of k.
struct Pass {
    Span m;
    Span n;
    Span k;
    Matrices matrices;
    Count place_in_row = 0;       ///< among the passes that lie side by side in a core's share
    bool keeps_x1 = false;        ///< the rows of x1 that the last pass left in L1 may serve again
    bool x2_bypasses_l2 = false;  ///< worth it where no byte of x2 is read twice
};

/// What one load of an operand brings into L1, in blocks, and how many such tiles L1 holds.
struct L1Blocks {
    Count across = 1;
    Count deep = 1;
    Count buffers = 2;
};

struct BlockShape {
    Elements m = 0;  ///< m, n and k are those of one MMAD
    Elements n = 0;
    Elements k = 0;
    L1Blocks a;
    L1Blocks b;
    bool m_first = true;  ///< within a pass, tiles advance along m before n; the blocks of a tile go the other way
};

/// At most BlockShape::m x BlockShape::n of a pass.
struct OutputBlock {
    Pass pass;
    Span m;
    Span n;
    Span m_tile;  ///< the blocks that share one load of x1 into L1
    Span n_tile;
    Count index = 0;  ///< within the pass
    bool ends_pass = false;
    Count serial = 0;  ///< within the core's whole stream

    bool starts_pass() const { return index == 0; }
};

Generator<OutputBlock> blocks_of(Generator<Pass> passes, BlockShape shape);

/// Scalar instructions that a kernel's library runs around the work. A lean kernel leaves them at 0.
struct LibraryWork {
    Count step = 0;          ///< for each step of k
    Count chunk = 0;         ///< more before a step that loads into L1
    Count block = 0;         ///< between two blocks
    Count slice = 0;         ///< on a vector core, for each slice of the epilogue
    Count vector_block = 0;  ///< or once for each block
};

}  // namespace cubesim
