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

MatmulLoop KernelSetup::matmul_loop(Assembler& code, Count core, Allocator& l1) const {
    const LoopOptions options{.accumulators = accumulators_in_use(soc, tiling),
                              .unit_flag = tiling.variant().unit_flag,
                              .stagger = k_stagger && !soc.is_310p() ? core : 0,
                              .prefetches_x2 = tiling.splits_k(),
                              .work = library_work_of(tiling.kernel)};
    return {code, soc, tensors, block_shape(), options, l1};
}

std::unique_ptr<HandOff> KernelSetup::hand_off(Assembler& code, Count core) const {
    const Slots slots{workspace + core * slot_bytes_per_core(tiling), sums_bytes(tiling.base_m, tiling.base_n)};
    switch (tiling.variant().sums_go) {
        case SumsGo::two_slots: return make_two_slots(code, slots);
        case SumsGo::row_of_slots: return make_row_of_slots(code, slots);
        case SumsGo::mailbox: return make_mailbox(code, slots);
        default: return make_whole_pass(code, workspace, problem.n);
    }
}

std::unique_ptr<Epilogue> KernelSetup::epilogue(Assembler& code) const {
    // The per-token basic kernel copies its input queues by value for each slice, which rewinds them.
    const EpilogueOptions options{.block_m = tiling.base_m,
                                  .block_n = tiling.base_n,
                                  .slice_rows = tiling.ub_calc_m,
                                  .ub_bytes = soc.ub_bytes,
                                  .slice_work = library_work_of(tiling.kernel).slice,
                                  .single_inputs = tiling.walks(Walk::regions) && problem.per_token};
    return tiling.variant().scale_order == ScaleOrder::scales_first ? make_scales_first_epilogue(code, tensors, options)
                                                                    : make_sums_first_epilogue(code, tensors, options);
}

Bytes hand_off_bytes(const Problem& problem, const Tiling& tiling) {
    if (tiling.variant().sums_go == SumsGo::whole_pass) return problem.m * problem.n * sum_bytes;
    return tiling.used_cores * slot_bytes_per_core(tiling);
}

}  // namespace cubesim
