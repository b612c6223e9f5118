// How much scalar code the grouped kernel runs. Its own was never counted, so the figures are those of the matmul.
#pragma once

#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/quant_matmul/schedule/scalar_work.hpp"

namespace cubesim {

struct GroupedScalarWork {
    /// To read one entry of the list and set its group up, whether or not the group is empty. This is an assumption.
    static constexpr Count list_entry = 40;

    ScalarWork start_up;
    LibraryWork library;
};

/// Takes the basic kernel of QuantBatchMatmulV3 that calls the library in the same way.
inline GroupedScalarWork scalar_work_of(const GroupedPlan& plan) {
    const Kernel mixed = plan.problem.per_token ? Kernel::pertoken_basic : Kernel::bf16_basic;
    const Kernel relative = plan.problem.dequantises() ? mixed : Kernel::cube_basic;
    GroupedScalarWork work{library_start_up(relative, plan.soc), library_work_of(relative)};
    if (!plan.tiling.variant.is_fixed) return work;

    // With its tiling compiled in, the loop is as short as in a static graph. The start-up shrinks less than there,
    // since the tensor lists and the groups are still unknown. That share is fitted to the published decode runs.
    constexpr double fixed_start_share = 0.72;
    const auto shrink = [](Count& instructions, double share) {
        instructions = static_cast<Count>(static_cast<double>(instructions) * share);
    };
    shrink(work.start_up.instructions, fixed_start_share);
    for (Count* part : {&work.library.step, &work.library.chunk, &work.library.block, &work.library.slice})
        shrink(*part, plan.soc.static_scalar_share);
    return work;
}

}  // namespace cubesim
