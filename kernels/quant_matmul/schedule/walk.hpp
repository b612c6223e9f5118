// Which core computes which blocks of the output, and in what order.
#pragma once

#include "base/generator.hpp"
#include "kernels/quant_matmul/schedule/kernel_setup.hpp"

namespace cubesim {

/// One call of the matmul loop: a rectangle of the output and a range of k.
struct Pass {
    Count batch = 0;
    Span m;
    Span n;
    Span k;
    Count place_in_row = 0;  ///< among the passes that lie side by side in a core's share
};

/// At most base_m x base_n of a pass.
struct Block {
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

Generator<Block> blocks_of(const Problem& problem, const Tiling& tiling, Count core);

}  // namespace cubesim
