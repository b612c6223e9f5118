// How much scalar code the grouped kernel runs. Its own was never counted, so the figures are those of the matmul.
#pragma once

#include "kernels/grouped_matmul/tiler.hpp"
#include "kernels/quant_matmul/schedule/scalar_work.hpp"

namespace cubesim {

struct GroupedScalarWork {
    /// To read one entry of the list and set its group up, whether or not the group is empty. This is an assumption.
    static constexpr Count list_entry = 40;

    ScalarWork start_up;
    LibraryWork library;
};

/// `relative` is the kernel of QuantBatchMatmulV3 whose figures it takes.
inline GroupedScalarWork grouped_scalar_work(Kernel relative, const GroupedTiling& tiling, const Soc& soc) {
    GroupedScalarWork work{library_start_up(relative, soc), library_work_of(relative)};
    if (!tiling.variant.is_fixed) return work;

    // With its tiling compiled in, the loop is as short as in a static graph. The start-up shrinks less than there,
    // since the tensor lists and the groups are still unknown. That share is fitted to the published decode runs.
    constexpr double fixed_start_share = 0.72;
    const auto shrink = [](Count& instructions, double share) {
        instructions = static_cast<Count>(static_cast<double>(instructions) * share);
    };
    shrink(work.start_up.instructions, fixed_start_share);
    for (Count* part : {&work.library.step, &work.library.chunk, &work.library.block, &work.library.slice})
        shrink(*part, soc.static_scalar_share);
    return work;
}

}  // namespace cubesim
