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

    MatmulLoop matmul_loop(Assembler& code, Count core, Allocator& l1) const {
        const bool staggers = plan.k_stagger && !plan.tiling.variant.is_fixed && has_unit_flag();
        const LoopOptions options{.unit_flag = has_unit_flag(), .stagger = staggers ? core : 0, .work = work.library};
        return {code, plan.soc, tensors, block_shape(), options, l1};
    }

    /// The cores' first slots lie side by side, then their second ones.
    Slots slots_of(Count core) const {
        const Bytes slot = plan.tiling.slot_bytes();
        return {workspace + core * slot, plan.tiling.used_cores * slot};
    }
};

/// A task is one pass over all of k. Every core reads every entry of the list on its way, which `code` is charged for.
Generator<Pass> passes_reading_list(const GroupedPlan& plan, Count core, Assembler& code) {
    Count entries_read = 0;
    const auto read_up_to = [&](Count entries) {
        code.work((entries - std::exchange(entries_read, entries)) * GroupedScalarWork::list_entry);
    };
    for (const GroupTask& task : tasks_of(plan.list, plan.problem.n, plan.tiling, core)) {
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

Generator<Block> grouped_blocks(const KernelCore<GroupedSetup>& on) {
    return blocks_of(passes_reading_list(on.setup.plan, on.core, on.code), on.setup.block_shape());
}

/// Nothing is drained between tasks, so the loads of the next one run ahead.
struct GroupedDirectKernel : KernelCore<GroupedSetup> {
    Allocator l1{};
    MatmulLoop loop = setup.matmul_loop(code, core, l1);
    WriteOut write_out{
        code, setup.plan.soc, setup.tensors, {.block_n = setup.plan.tiling.base_n, .unit_flag = true}, l1};

    Generator<Block> begin() const { return grouped_blocks(*this); }
    void run(const Block& block) {
        write_out.write(block, loop.multiply(block));
        loop.release_sums();
    }
    void finish() {
        loop.drain();
        loop.finish();
    }
};

struct GroupedCubeKernel : KernelCore<GroupedSetup> {
    Allocator l1{};
    MatmulLoop loop = setup.matmul_loop(code, core, l1);
    SlotRing ring{code, setup.slots_of(core), GroupedTiling::slots_per_core};
    Count blocks = 0;

    Generator<Block> begin() const { return grouped_blocks(*this); }
    void run(const Block& block) {
        const Bytes sums = loop.multiply(block);
        ring.await_slot(block);
        ring.write_sums(block, sums, setup.has_unit_flag());
        loop.release_sums();
        ring.after_cube_block(block);
        ++blocks;
    }
    void finish() {
        ring.finish_cube(blocks);
        loop.drain();
        loop.finish();
    }
};

struct GroupedVectorKernel : KernelCore<GroupedSetup> {
    const GroupedTiling& tiling = setup.plan.tiling;
    SlotRing ring{code, setup.slots_of(core), GroupedTiling::slots_per_core};
    EpilogueOptions options{.block_m = tiling.base_m,
                            .block_n = tiling.base_n,
                            .slice_rows = tiling.slice_rows,
                            .slice_work = setup.work.library.slice};
    GroupedEpilogue epilogue{code, setup.tensors, options, member - 1, tiling.variant.vector_cores};

    Generator<Block> begin() const { return grouped_blocks(*this); }
    void run(const Block& block) {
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
    const auto place = [&](const TensorSlot& slot, Role role) {
        const TensorUse* use = plan.use_of(slot);
        if (use == nullptr) return Address{};
        Shape shape = use->shape;
        shape.front() = use->used_rows.value_or(shape.front());
        const MatrixShape matrix{shape.size() == 3 ? shape.front() : 1, shape.size() == 1 ? 1 : rows_of(shape),
                                 shape.back() * size_of(use->dtype)};
        regions.push_back({std::string(slot.api_name), role, matrix, use->format, use->dtype, shape});
        return in_gm(regions.size() - 1);
    };
    const GroupedProblem& problem = plan.problem;
    return {.x1 = {place(gm::x1, Role::activation), {1, problem.m, problem.k}},
            .x2 = {place(gm::x2, Role::weight), problem.x2_shape(), problem.x2_format, !problem.transpose_x2},
            .m = problem.m,
            .n = problem.n,
            .out = place(gm::out, Role::output),
            .out_dtype = problem.out_dtype,
            .scale = place(gm::x2_scale, Role::weight),
            .scale_dtype = problem.scale_dtype(),
            .token_scale = place(gm::x1_scale, Role::activation),
            .per_token = problem.per_token,
            .bias = place(gm::bias, Role::weight),
            .bias_dtype = problem.has_bias ? std::optional(DType::int32) : std::nullopt};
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
                         GroupedSetup{*this, tensors, workspace, scalar_work_of(*this)})](Count core, Count member) {
        const Family family = setup->plan.soc.family;
        const ScalarWork start_up = setup->work.start_up;
        if (!setup->plan.problem.dequantises())
            return kernel_stream<GroupedDirectKernel>(family, start_up, *setup, core, member);
        if (member == 0) return kernel_stream<GroupedCubeKernel>(family, start_up, *setup, core, member);
        return kernel_stream<GroupedVectorKernel>(family, start_up, *setup, core, member);
    };
    program.launches.push_back(std::move(launch));
    return program;
}

}  // namespace cubesim
