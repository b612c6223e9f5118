// What the fused kernels' schedules share. The used rows pass through the workspace in chunks: the cube cores leave
// their sums there, and each vector core finishes a share of them, a pass at a time.
#pragma once

#include <functional>
#include <string>
#include <vector>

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

    /// Adds the regions of the vector cores' tensors.
    void place_vector_tensors(const SwigluPlan& plan, std::vector<Region>& regions);
    /// The entries of the list that a chunk has rows of, with the empty ones among them.
    Count entries_of(Count index) const { return std::ssize(list.within(chunk(index)).groups); }

    Chunking chunking;
    float limit;
    TensorView by_expert;  ///< a row of floats for each expert, which the vector cores apply: its scales, or an int4
                           ///< weight's assist bias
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

/// Where a pass finds its sums. With an int4 weight they are two rows of float16 for each row.
TensorView sums_of(const RowPass& pass, const FusedSetup& setup);
Pattern pattern_of(const RowPass& pass, const FusedSetup& setup);

/// It starts as a mixed kernel does, and multiplies as one without vector cores. The published scalar counters show
/// none of the savings of a compiled tiling.
inline GroupedScalarWork fused_scalar_work(const Soc& soc) {
    return {library_start_up(Kernel::pertoken_basic, soc), library_work_of(Kernel::cube_basic)};
}

/// Adds a region for two chunks of the product's rows, or for one if the call has no more, and returns the first.
TensorView place_workspace(const SwigluPlan& plan, std::string name, DType dtype, Elements columns,
                           std::vector<Region>& regions);

/// Each adds its regions, and returns the streams of the launch.
using Streams = std::function<Stream(Count group, std::size_t member)>;
Streams int8_streams(const SwigluPlan& plan, std::vector<Region>& regions);
Streams int4_streams(const SwigluPlan& plan, std::vector<Region>& regions);

}  // namespace cubesim::grouped_swiglu
