// An instruction takes few lanes and repeats, so kernels unroll their work on a matrix into many. These roll it up
// again.
#pragma once

#include <span>

#include "model/run/fusion/row_chain.hpp"

namespace cubesim {

/// Stands for so many operations at the start of a span.
template <class Rolled>
struct Rolling {
    Rolled rolled;
    std::size_t length = 0;
};

/// Operations on neighbouring columns of the same rows, or on one row after another, as one. At least the first.
Rolling<RowOp> roll_matrix(std::span<const RowOp> ops);

/// Several operations that are repeated for one row after another, with the same buffers for what lies between them.
/// The last row is left out, so that it leaves those buffers as they should be.
std::optional<Rolling<std::vector<ChainLink>>> roll_loop(std::span<const RowOp> ops);

}  // namespace cubesim
