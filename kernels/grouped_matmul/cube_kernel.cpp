// Follows op_kernel/grouped_matmul.h of ops-transformer 9.1.0.
#include "kernels/grouped_matmul/cube_kernel.hpp"

#include <utility>

#include "kernels/grouped_matmul/walk.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

/// Nothing is drained between tasks, so the loads of the next one run ahead.
struct GroupedDirectKernel : KernelCore<ProductSetup> {
    MatmulLoop loop = setup.matmul_loop(core, group);
    WriteOut write_out{core, setup.soc, setup.tensors, {.block_n = setup.tiling.base_n, .unit_flag = true}};

    Generator<OutputBlock> begin() {
        loop.begin();
        write_out.begin();
        return setup.blocks(core, group);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block); }
    void run(const OutputBlock& block) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
    }
    void finish() {
        write_out.drain();
        loop.drain();
        loop.finish();
    }
};

}  // namespace

BlockShape ProductSetup::block_shape() const {
    return {.m = tiling.base_m,
            .n = tiling.base_n,
            .k = tiling.base_k,
            .a = {.deep = tiling.step_ka, .buffers = tiling.a_buffers},
            .b = {.deep = tiling.step_kb, .buffers = GroupedTiling::b_buffers}};
}

MatmulLoop ProductSetup::matmul_loop(AiCore& core, Count group) const {
    const LoopOptions options{.unit_flag = has_unit_flag, .stagger = staggers ? group : 0, .work = work.library};
    return {core, soc, tensors, block_shape(), options};
}

Generator<Pass> ProductSetup::passes_reading(const GroupList& groups, AiCore& core, Count group) const {
    Count entries_read = 0;
    const auto read_up_to = [&](Count end) {
        constexpr Count entries_per_line = 8;
        for (Count entry = round_up(entries_read, entries_per_line); entries && entry < end; entry += entries_per_line)
            core.get_value(numbered_register(register_count - 1), entries->element(entry));
        core.work((end - std::exchange(entries_read, end)) * GroupedScalarWork::list_entry);
    };
    for (const GroupTask& task : tasks_of(groups, problem.n, tiling, group)) {
        read_up_to(task.entry + 1);
        Pass pass{.m = task.m,
                  .n = task.n,
                  .k = {0, problem.k},
                  .matrices = {.x2 = task.expert, .scale = task.expert, .bias = task.expert},
                  .x2_bypasses_l2 = task.is_only_row};
        co_yield pass;
    }
    read_up_to(std::ssize(groups.groups));
}

Stream direct_product_stream(const ProductSetup& setup, Count group) {
    return kernel_stream<GroupedDirectKernel>(setup.soc.family, setup.work.start_up, setup, group, 0);
}

}  // namespace cubesim
