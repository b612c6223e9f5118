// What each core of a grouped matmul issues. Follows op_kernel/grouped_matmul.h of ops-transformer 9.1.0.
#include <algorithm>

#include "kernels/grouped_matmul/epilogue.hpp"
#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/scalar_work.hpp"
#include "kernels/grouped_matmul/slot_ring.hpp"
#include "kernels/grouped_matmul/walk.hpp"
#include "kernels/toolkit/kernel_stream.hpp"
#include "kernels/toolkit/matmul/matmul_loop.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

/// What every core of the launch knows.
struct GroupedSetup {
    GroupedPlan plan;
    MatmulTensors tensors;
    Address workspace;
    GroupedScalarWork work;

    BlockShape block_shape() const {
        const GroupedTiling& tiling = plan.tiling;
        return {.m = tiling.base_m,
                .n = tiling.base_n,
                .k = tiling.base_k,
                .a = {.deep = tiling.step_ka, .buffers = tiling.a_buffers},
                .b = {.deep = tiling.step_kb, .buffers = GroupedTiling::b_buffers}};
    }

    /// With an ND weight, the mixed kernels take a plainer build of the library.
    bool has_unit_flag() const { return !plan.problem.dequantises() || plan.problem.x2_format == Format::nz; }

    MatmulLoop matmul_loop(AiCore& core, Count group) const {
        const bool staggers = plan.k_stagger && !plan.tiling.variant.is_fixed && has_unit_flag();
        const LoopOptions options{.unit_flag = has_unit_flag(), .stagger = staggers ? group : 0, .work = work.library};
        return {core, plan.soc, tensors, block_shape(), options};
    }

    /// The cores' first slots lie side by side, then their second ones.
    Slots slots_of(Count group) const {
        const Bytes slot = plan.tiling.slot_bytes();
        return {workspace + group * slot, plan.tiling.used_cores * slot};
    }
};

/// A task is one pass over all of k. Every core reads every entry of the list on its way, which `core` is charged for.
Generator<Pass> passes_reading_list(const GroupedPlan& plan, Count group, AiCore& core) {
    Count entries_read = 0;
    const auto read_up_to = [&](Count entries) {
        core.work((entries - std::exchange(entries_read, entries)) * GroupedScalarWork::list_entry);
    };
    for (const GroupTask& task : tasks_of(plan.list, plan.problem.n, plan.tiling, group)) {
        read_up_to(task.entry + 1);
        Pass pass{.m = task.m,
                  .n = task.n,
                  .k = {0, plan.problem.k},
                  .matrices = {.x2 = task.expert, .scale = task.expert, .bias = task.expert},
                  .x2_bypasses_l2 = task.is_only_row};
        co_yield pass;
    }
    read_up_to(std::ssize(plan.list.groups));
}

Generator<OutputBlock> grouped_blocks(KernelCore<GroupedSetup>& on) {
    return blocks_of(passes_reading_list(on.setup.plan, on.group, on.core), on.setup.block_shape());
}

/// Nothing is drained between tasks, so the loads of the next one run ahead.
struct GroupedDirectKernel : KernelCore<GroupedSetup> {
    MatmulLoop loop = setup.matmul_loop(core, group);
    WriteOut write_out{core, setup.plan.soc, setup.tensors, {.block_n = setup.plan.tiling.base_n, .unit_flag = true}};

    Generator<OutputBlock> begin() {
        loop.begin();
        write_out.begin();
        return grouped_blocks(*this);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block); }
    void run(const OutputBlock& block) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
    }
    void finish() {
        loop.drain();
        loop.finish();
    }
};

struct GroupedCubeKernel : KernelCore<GroupedSetup> {
    MatmulLoop loop = setup.matmul_loop(core, group);
    SlotRing ring{core, setup.slots_of(group), GroupedTiling::slots_per_core};
    Count blocks = 0;

    Generator<OutputBlock> begin() {
        loop.begin();
        return grouped_blocks(*this);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block, &ring); }
    void run(const OutputBlock& block) {
        const TensorView sums = loop.multiply(block);
        ring.await_slot(block);
        ring.write_sums(block, sums, setup.has_unit_flag());
        loop.release_sums();
        ring.after_cube_block(block);
        blocks = block.serial + 1;
    }
    void finish() {
        ring.finish_cube(blocks);
        loop.drain();
        loop.finish();
    }
};

struct GroupedVectorKernel : KernelCore<GroupedSetup> {
    const GroupedTiling& tiling = setup.plan.tiling;
    SlotRing ring{core, setup.slots_of(group), GroupedTiling::slots_per_core};
    EpilogueOptions options{.block_m = tiling.base_m,
                            .block_n = tiling.base_n,
                            .slice_rows = tiling.slice_rows,
                            .slice_work = setup.work.library.slice};
    GroupedEpilogue epilogue{core, setup.tensors, options, member - 1, tiling.variant.vector_cores};

    Generator<OutputBlock> begin() {
        epilogue.begin();
        return grouped_blocks(*this);
    }
    Pattern pattern(const OutputBlock& block) const { return setup.tensors.pattern_of(block, 0, &ring); }
    void run(const OutputBlock& block) {
        epilogue.prepare(block);
        ring.await_sums(block);
        epilogue.finish(block, block.m, ring.slot(block));
        ring.after_vector_block(block);
    }
    void finish() { epilogue.drain(); }
};

/// Adds a region to `regions` for each tensor that the cores' pipes read or write. It has only the rows that are in a
/// group, so the hazard check proves that each of those is written and that no other is touched.
MatmulTensors place_grouped_tensors(const GroupedPlan& plan, std::vector<Region>& regions) {
    const auto place = [&](const TensorSlot& slot, Role role, bool transposed = false) -> std::optional<TensorView> {
        const TensorUse* use = plan.use_of(slot);
        if (use == nullptr) return std::nullopt;
        Shape shape = use->shape;
        shape.front() = use->used_rows.value_or(shape.front());
        const MatrixShape matrix{shape.size() == 3 ? shape.front() : 1, shape.size() == 1 ? 1 : rows_of(shape),
                                 shape.back() * size_of(use->dtype)};
        regions.push_back({std::string(slot.api_name), role, matrix, use->format, use->dtype, shape});
        return TensorView::global(in_gm(regions.size() - 1), use->dtype, matrix, use->format, transposed);
    };
    const auto first_vector = [&](const std::optional<TensorView>& of_experts) {
        return of_experts ? of_experts->reshape(plan.problem.n) : of_experts;
    };
    return {.x1 = *place(gm::x1, Role::activation),
            .x2 = *place(gm::x2, Role::weight, plan.problem.transpose_x2),
            .out = *place(gm::out, Role::output),
            .scale = first_vector(place(gm::x2_scale, Role::weight)).value_or(TensorView{}),
            .token_scale = place(gm::x1_scale, Role::activation),
            .bias = first_vector(place(gm::bias, Role::weight))};
}

}  // namespace

Program GroupedPlan::program() const {
    Program program;
    if (problem.is_empty()) return program;
    const MatmulTensors tensors = place_grouped_tensors(*this, program.regions);
    const Address workspace = in_gm(program.regions.size());
    program.regions.push_back({"workspace", Role::workspace, {1, 1, tiling.hand_off_bytes()}});

    Launch launch{std::string(grouped_profiler_type), tiling.used_cores, {CoreKind::cube}};
    for (Count i = 0; i < tiling.variant.vector_cores; ++i) launch.members.push_back(CoreKind::vector);
    launch.stream = [setup = std::make_shared<const GroupedSetup>(
                         GroupedSetup{*this, tensors, workspace, scalar_work_of(*this)})](Count group, Count member) {
        const Family family = setup->plan.soc.family;
        const ScalarWork start_up = setup->work.start_up;
        if (!setup->plan.problem.dequantises())
            return kernel_stream<GroupedDirectKernel>(family, start_up, *setup, group, member);
        if (member == 0) return kernel_stream<GroupedCubeKernel>(family, start_up, *setup, group, member);
        return kernel_stream<GroupedVectorKernel>(family, start_up, *setup, group, member);
    };
    program.launches.push_back(std::move(launch));
    return program;
}

}  // namespace cubesim
