// What each core of a grouped matmul issues. Follows op_kernel/grouped_matmul.h of ops-transformer 9.1.0.
#include <memory>

#include "kernels/grouped_matmul/cube_kernel.hpp"
#include "kernels/grouped_matmul/epilogue.hpp"
#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/slot_ring.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

struct GroupedSetup : ProductSetup {
    /// With an ND weight, the mixed kernels take a plainer build of the library.
    GroupedSetup(const GroupedPlan& plan, const MatmulTensors& placed, Address workspace)
        : ProductSetup(plan, placed, grouped_scalar_work(relative_of(plan.problem), plan.tiling, plan.soc)),
          workspace(workspace) {
        has_unit_flag = !problem.dequantises() || problem.x2_format == Format::nz;
        staggers = plan.k_stagger && !tiling.variant.is_fixed && has_unit_flag;
    }

    /// The basic kernel of QuantBatchMatmulV3 that calls the library in the same way.
    static Kernel relative_of(const GroupedProblem& problem) {
        if (!problem.dequantises()) return Kernel::cube_basic;
        return problem.per_token ? Kernel::pertoken_basic : Kernel::bf16_basic;
    }

    /// The cores' first slots lie side by side, then their second ones.
    Slots slots_of(Count group) const {
        return {workspace + group * tiling.slot_bytes(), tiling.used_cores * tiling.slot_bytes()};
    }

    Address workspace;
};

struct GroupedCubeKernel : KernelCore<GroupedSetup> {
    MatmulLoop loop = setup.matmul_loop(core, group);
    SlotRing ring{core, setup.slots_of(group), GroupedTiling::slots_per_core};
    Count blocks = 0;

    Generator<OutputBlock> begin() {
        loop.begin();
        return setup.blocks(core, group);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block, &ring); }
    void run(const OutputBlock& block) {
        const TensorView sums = loop.multiply(block);
        ring.await_slot(block);
        ring.write_sums(block, sums, setup.has_unit_flag);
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
    const GroupedTiling& tiling = setup.tiling;
    SlotRing ring{core, setup.slots_of(group), GroupedTiling::slots_per_core};
    EpilogueOptions options{.block_m = tiling.base_m,
                            .block_n = tiling.base_n,
                            .slice_rows = tiling.slice_rows,
                            .slice_work = setup.work.library.slice};
    GroupedEpilogue epilogue{core, setup.tensors, options, member - 1, tiling.variant.vector_cores};

    Generator<OutputBlock> begin() {
        epilogue.begin();
        return setup.blocks(core, group);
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

MatmulTensors place_grouped_tensors(const GroupedPlan& plan, std::vector<Region>& regions) {
    const auto place = [&](const TensorSlot& slot, Role role) { return plan.place(slot, role, regions); };
    const auto first_vector = [&](const std::optional<TensorView>& of_experts) {
        return of_experts ? of_experts->reshape(plan.problem.n) : of_experts;
    };
    return {.x1 = *place(gm::x1, Role::activation),
            .x2 = *place(gm::x2, Role::weight),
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
    launch.stream = [setup = std::make_shared<const GroupedSetup>(*this, tensors, workspace)](Count group,
                                                                                              Count member) {
        const Family family = setup->soc.family;
        const ScalarWork start_up = setup->work.start_up;
        if (!setup->problem.dequantises()) return direct_product_stream(*setup, group);
        if (member == 0) return kernel_stream<GroupedCubeKernel>(family, start_up, *setup, group, member);
        return kernel_stream<GroupedVectorKernel>(family, start_up, *setup, group, member);
    };
    program.launches.push_back(std::move(launch));
    return program;
}

}  // namespace cubesim
