// Operations in which each row depends only on the same row of those before. A few rows at a time go through all of
// them, and results that nothing else will read stay in the host's registers or in a little scratch memory.
#pragma once

#include <span>
#include <vector>

#include "model/run/fusion/chain_step.hpp"

namespace cubesim {

struct ChainLink {
    RowOp op;
    bool is_kept = true;  ///< its results must reach their place
};

/// Whether each row of `source` starts with the same row of these results, and lies within it.
bool takes_rows_of(const RowOperand& source, const RowOp& producer);

struct RowChain {
    /// All have the same number of rows. Empty if a row depends on another one.
    static std::optional<RowChain> of(std::span<const ChainLink> links);

    /// `offsets` are the block's in global memory.
    void run(CoreState& core, InputLayouts& inputs, std::span<const Bytes> offsets) const;

    Count rows = 0;
    std::vector<ChainStep> steps;
    Bytes scratch_row_bytes = 0;
};

}  // namespace cubesim
