// What each core issues with an int8 weight. Follows csrc/gmm/grouped_matmul_swiglu_quant* in vllm-ascend 182b75ea84.
#include <algorithm>
#include <memory>

#include "kernels/grouped_swiglu/schedule.hpp"

namespace cubesim::grouped_swiglu {
namespace {

/// The cube cores leave raw sums in the workspace. Each chunk ends in a barrier, and a second one keeps them from
/// getting further ahead than the workspace or the build allows.
struct Int8Setup : FusedSetup {
    using FusedSetup::FusedSetup;

    Count chunks_in_flight() const { return chunking.overlaps ? 2 : 1; }

    Generator<Pass> passes(AiCore& core, Count group) const override {
        bool has_bypassed = false;
        for (Count index = 0; index < chunks(); ++index) {
            if (index >= chunks_in_flight()) core.full_barrier(CoreKind::cube);
            const GroupList groups = list.within(chunk(index));
            for (Pass& pass : passes_reading(groups, core, group)) {
                // two_phase sets its hint on a tensor that outlives the task, and never clears it.
                pass.x2_bypasses_l2 |= has_bypassed && !chunking.is_chunked;
                has_bypassed = pass.x2_bypasses_l2;
                pass.matrices.x1 = index;
                pass.matrices.out = index % 2;
                co_yield pass;
            }
            core.full_barrier(CoreKind::cube);
        }
    }
};

struct Int8VectorKernel : KernelCore<Int8Setup> {
    const Elements columns = setup.problem.n;
    const bool stops = !setup.chunking.is_chunked || setup.problem.has_tensor_lists;
    const TensorView sums = core.ub(DType::int32, {setup.chunking.rows_per_pass, columns});
    const TensorView scales = core.ub(DType::float32, columns);
    Activation activation{core,
                          {columns, setup.chunking.rows_per_pass, setup.limit, stops, setup.problem.has_tensor_lists}};

    Generator<RowPass> begin() {
        core.orders_vector_ops = true;
        for (Count chunk = 0; chunk < setup.chunks(); ++chunk) {
            const Span share = setup.share(chunk, group, member);
            // Once to count the rows, and once to find its first group.
            core.work(2 * setup.entries_of(chunk) * GroupedScalarWork::list_entry);
            if (share.size > 0) core.copy(scales, setup.by_expert.row(setup.list.expert_of(share.first)));
            core.full_barrier(CoreKind::vector);
            for (RowPass& pass : passes_of_share(setup.list, chunk, share, setup.chunking.rows_per_pass)) co_yield pass;
            if (chunk + setup.chunks_in_flight() < setup.chunks()) core.full_barrier(CoreKind::vector);
        }
    }

    Pattern pattern(const RowPass& pass) const { return pattern_of(pass, setup); }

    void run(const RowPass& pass) {
        const TensorView values = load_with_token_scales(pass);
        Count held = pass.held_expert;
        for (Count index = 0; index < pass.rows.size; ++index) {
            if (const Count expert = setup.list.expert_of(pass.rows.first + index);
                std::exchange(held, expert) != expert) {
                core.copy(scales, setup.by_expert.row(expert));
                stops ? core.emit(Barrier{}) : core.sync(Pipe::mte2, Pipe::vector, "scales ready");
            }
            core.mul(values.row(index), values.row(index), scales);
            activation.finish(values.row(index), index);
        }
        activation.store(setup.out.rows(pass.rows), setup.out_scale.columns(pass.rows));
    }

    TensorView load_with_token_scales(const RowPass& pass) {
        const TensorView loaded = sums.first({pass.rows.size, columns});
        const TensorView values = loaded.as(DType::float32);
        if (!stops) core.sync(Pipe::mte3, Pipe::mte2, "rows stored");
        core.copy(loaded, sums_of(pass, setup));
        core.sync(Pipe::mte2, Pipe::vector, "sums ready");
        core.cast(values, loaded);
        for (Count index = 0; index < pass.rows.size; ++index)
            apply_token_scale(core, values.row(index), setup.token_scale.element(pass.rows.first + index));
        return values;
    }

    static void finish() {}
};

}  // namespace

Streams int8_streams(const SwigluPlan& plan, std::vector<Region>& regions) {
    MatmulTensors tensors{.x1 = *plan.place(x1, Role::activation, regions),
                          .x2 = *plan.place(x2, Role::weight, regions),
                          .out = place_workspace(plan, "workspace", DType::int32, plan.problem.n, regions),
                          .per_channel = false};
    tensors.x1 = tensors.x1.rows({0, tensors.out.rows()});  // so that each chunk is a matrix
    const auto setup = std::make_shared<Int8Setup>(plan, tensors, fused_scalar_work(plan.soc));
    setup->place_vector_tensors(plan, regions);
    return [setup](Count group, Count member) {
        if (member == 0) return direct_product_stream(*setup, group);
        return kernel_stream<Int8VectorKernel>(setup->soc.family, setup->work.start_up, *setup, group, member);
    };
}

}  // namespace cubesim::grouped_swiglu
