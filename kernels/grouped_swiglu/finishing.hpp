// How a vector core goes through its share of a chunk's rows, once the cube cores have left their sums in the
// workspace.
#pragma once

#include "kernels/grouped_matmul/cube_kernel.hpp"
#include "kernels/grouped_swiglu/activation.hpp"
#include "kernels/grouped_swiglu/swiglu_plan.hpp"

namespace cubesim::grouped_swiglu {

/// What every core of a fused launch knows. `tensors.out` is the first of the workspace's two halves.
struct FusedSetup : ProductSetup {
    FusedSetup(const SwigluPlan& plan, const MatmulTensors& placed, const GroupedScalarWork& scalar_work)
        : ProductSetup(plan, placed, scalar_work), chunking(plan.chunking), limit(static_cast<float>(plan.limit)) {}

    Count chunks() const { return chunking.is_chunked ? ceil_div(list.rows(), chunking.chunk_rows) : 1; }
    Span chunk(Count index) const {
        return chunking.is_chunked ? Span{0, list.rows()}.piece(index, chunking.chunk_rows) : Span{0, list.rows()};
    }
    /// The rows of a chunk that one vector core takes.
    Span share(Count index, Count group, Count member) const {
        const Count pair = tiling.variant.vector_cores;
        const Span rows = even_share(group * pair + member - 1, tiling.used_cores * pair, chunk(index).size);
        return {chunk(index).first + rows.first, rows.size};
    }

    Chunking chunking;
    float limit;
    TensorView by_expert;  ///< a row of floats for each expert, which the vector cores apply
    TensorView token_scale;
    TensorView out;
    TensorView out_scale;
};

/// The rows that a vector core holds at a time.
struct RowPass {
    Count chunk = 0;
    Span rows;
    Count held_expert = 0;  ///< whose row of `by_expert` is in UB at its start
};

/// Gives the passes of a share, which must not be empty.
Generator<RowPass> passes_of_share(const GroupList& list, Count chunk, Span share, Elements rows_per_pass);

/// `sums` is where the pass finds them.
Pattern pattern_of(const RowPass& pass, const FusedSetup& setup, const TensorView& sums);

}  // namespace cubesim::grouped_swiglu
