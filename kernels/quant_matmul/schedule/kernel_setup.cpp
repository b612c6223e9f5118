#include "kernels/quant_matmul/schedule/kernel_setup.hpp"

#include <algorithm>

#include "kernels/quant_matmul/schedule/scalar_work.hpp"
#include "kernels/quant_matmul/tilers/derived_fields.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {
namespace {

Bytes slot_bytes_per_core(const Tiling& tiling) {
    const Bytes slot = sums_bytes(tiling.base_m, tiling.base_n);
    switch (tiling.variant().sums_go) {
        case SumsGo::two_slots: return 2 * slot;
        case SumsGo::row_of_slots: return ceil_div(tiling.real_single_core_n, tiling.base_n) * slot;
        case SumsGo::mailbox: return std::max(vendors_pass_bytes(tiling), filled_pass_bytes(tiling));
        default: return 0;
    }
}

}  // namespace

BlockShape KernelSetup::block_shape() const {
    return {.m = tiling.base_m,
            .n = tiling.base_n,
            .k = tiling.base_k,
            .a = {std::max<Count>(tiling.step_m, 1), tiling.step_ka, tiling.a_buffers()},
            .b = {std::max<Count>(tiling.step_n, 1), tiling.step_kb, tiling.b_buffers()},
            .m_first = tiling.iterate_order == 0};
}

MatmulLoop KernelSetup::matmul_loop(AiCore& core, Count group) const {
    const LoopOptions options{.accumulators = accumulators_in_use(soc, tiling),
                              .unit_flag = tiling.variant().unit_flag,
                              .stagger = k_stagger && !tiling.variant().is_v200() ? group : 0,
                              .prefetches_x2 = tiling.splits_k(),
                              .work = library_work_of(tiling.kernel)};
    return {core, soc, tensors, block_shape(), options};
}

std::unique_ptr<HandOff> KernelSetup::hand_off(AiCore& core, Count group) const {
    const Slots slots{workspace + group * slot_bytes_per_core(tiling), sums_bytes(tiling.base_m, tiling.base_n)};
    switch (tiling.variant().sums_go) {
        case SumsGo::two_slots: return make_two_slots(core, slots);
        case SumsGo::row_of_slots: return make_row_of_slots(core, slots);
        case SumsGo::mailbox: return make_mailbox(core, slots);
        default: return make_whole_pass(core, TensorView::at(workspace, {DType::int32, {problem.m, problem.n}}));
    }
}

std::unique_ptr<Epilogue> KernelSetup::epilogue(AiCore& core) const {
    // The per-token basic kernel copies its input queues by value for each slice, which rewinds them.
    const EpilogueOptions options{.block_m = tiling.base_m,
                                  .block_n = tiling.base_n,
                                  .slice_rows = tiling.ub_calc_m,
                                  .ub_bytes = soc.ub_bytes,
                                  .slice_work = library_work_of(tiling.kernel).slice,
                                  .single_inputs = tiling.walks(Walk::regions) && problem.per_token};
    return tiling.variant().scale_order == ScaleOrder::scales_first ? make_scales_first_epilogue(core, tensors, options)
                                                                    : make_sums_first_epilogue(core, tensors, options);
}

Bytes hand_off_bytes(const Problem& problem, const Tiling& tiling) {
    if (tiling.variant().sums_go == SumsGo::whole_pass) return problem.m * problem.n * sum_bytes;
    return tiling.used_cores * slot_bytes_per_core(tiling);
}

}  // namespace cubesim
