// What each core issues with an int4 weight. Follows csrc/gmm/grouped_matmul_swiglu_quant_v2 in vllm-ascend 182b75ea84.
// While the cube cores multiply one chunk, the vector cores split the next and finish the one before.
#include <memory>
#include <utility>

#include "kernels/grouped_matmul/int4_split.hpp"
#include "kernels/grouped_swiglu/schedule.hpp"

namespace cubesim::grouped_swiglu {
namespace {

/// Short launches take a fixed time that the instructions do not account for, perhaps to fetch the code of three
/// phases. This length of the start-up is fitted to the published decode times of one shape.
constexpr Count fused_int4_start_instructions = 3800;

struct FusedInt4Setup : FusedSetup {
    using FusedSetup::FusedSetup;

    void read_entries(AiCore& core, Count entries) const { core.work(entries * GroupedScalarWork::list_entry); }
    /// Running totals end with their sum.
    void count_rows(AiCore& core) const {
        read_entries(core, problem.list_type == ListType::sizes ? std::ssize(list.groups) : 1);
    }
    /// Sizes have to be added up from the first, each time that a core looks for a chunk's groups.
    void skip_to(AiCore& core, Count index) const {
        if (index > 0 && problem.list_type == ListType::sizes) read_entries(core, list.expert_of(chunk(index).first));
    }
    void scan(AiCore& core, Count index) const {
        skip_to(core, index);
        read_entries(core, entries_of(index));
    }

    Generator<Pass> passes(AiCore& core, Count group) const override {
        count_rows(core);
        for (Count index = 0; index < chunks(); ++index) {
            scan(core, index);
            core.full_barrier(CoreKind::cube);
            skip_to(core, index);
            const GroupList half_rows = list.within(chunk(index), 2);
            for (Pass& pass : passes_reading(half_rows, core, group)) {
                pass.matrices.x1 = pass.matrices.out = index % 2;
                co_yield pass;
            }
            core.full_barrier(CoreKind::cube);
        }
        core.full_barrier(CoreKind::cube);
    }

    TensorView x;
};

/// A row to split, or a pass to finish.
struct FusedInt4Step {
    bool splits = false;
    RowPass pass;
};

struct FusedInt4VectorKernel : KernelCore<FusedInt4Setup> {
    const Elements columns = setup.problem.n;
    Int4Split split{core, setup.problem.k};
    const TensorView floats = core.ub(DType::float32, {2 * setup.chunking.rows_per_pass, columns});
    const TensorView assists = core.ub(DType::float32, columns);
    Activation activation{core, {columns, setup.chunking.rows_per_pass, setup.limit}};

    Generator<FusedInt4Step> begin() {
        core.orders_vector_ops = true;
        setup.count_rows(core);
        for (FusedInt4Step& step : splitting(0)) co_yield step;
        for (Count chunk = 0; chunk < setup.chunks(); ++chunk) {
            setup.scan(core, chunk);
            core.full_barrier(CoreKind::vector);
            for (FusedInt4Step& step : splitting(chunk + 1)) co_yield step;
            core.vector_barrier();
            for (FusedInt4Step& step : finishing(chunk - 1)) co_yield step;
            core.full_barrier(CoreKind::vector);
        }
        core.full_barrier(CoreKind::vector);
        for (FusedInt4Step& step : finishing(setup.chunks() - 1)) co_yield step;
    }

    Generator<FusedInt4Step> splitting(Count chunk) {
        if (chunk >= setup.chunks()) co_return;
        split.begin();
        for (const Span row : cut(setup.share(chunk, group, member), 1)) {
            FusedInt4Step step{true, {chunk, row}};
            co_yield step;
        }
        split.end();
    }

    Generator<FusedInt4Step> finishing(Count chunk) {
        if (chunk < 0) co_return;
        setup.scan(core, chunk);
        const Span share = setup.share(chunk, group, member);
        if (share.size > 0) core.copy(assists, setup.by_expert.row(setup.list.expert_of(share.first)));
        for (const RowPass& pass : passes_of_share(setup.list, chunk, share, setup.chunking.rows_per_pass)) {
            FusedInt4Step step{false, pass};
            co_yield step;
        }
    }

    TensorView split_of(const RowPass& row) const {
        return setup.tensors.x1.matrix(row.chunk % 2).rows({2 * (row.rows.first - setup.chunk(row.chunk).first), 2});
    }

    Pattern pattern(const FusedInt4Step& step) const {
        if (!step.splits) return pattern_of(step.pass, setup);
        return {{0}, {setup.x.rows(step.pass.rows).start(), split_of(step.pass).start()}};
    }

    void run(const FusedInt4Step& step) {
        const RowPass& pass = step.pass;
        if (step.splits) return split.split(split_of(pass), setup.x.rows(pass.rows));
        load_and_join(pass);
        Count held = pass.held_expert;
        for (Count index = 0; index < pass.rows.size; ++index) {
            const TensorView values = floats.row(index);
            if (const Count expert = setup.list.expert_of(pass.rows.first + index);
                std::exchange(held, expert) != expert) {
                core.copy(assists, setup.by_expert.row(expert));
                core.sync(Pipe::mte2, Pipe::vector, "assist ready");
            }
            core.add(values, values, assists);
            apply_token_scale(core, values, setup.token_scale.element(pass.rows.first + index));
            activation.finish(values, index);
        }
        activation.store(setup.out.rows(pass.rows), setup.out_scale.columns(pass.rows));
    }

    /// The float16 land in the upper half of what they take as float32. Each row becomes 16 x its high + its low.
    void load_and_join(const RowPass& pass) {
        const TensorView sums = sums_of(pass, setup);
        const TensorView loaded = floats.row(pass.rows.size).as({DType::float16, sums.extent()});
        core.sync(Pipe::mte3, Pipe::mte2, "rows stored");
        core.copy(loaded, sums);
        core.sync(Pipe::mte2, Pipe::vector, "sums ready");
        core.cast(floats.first(sums.extent()), loaded);
        for (Count index = 0; index < pass.rows.size; ++index) {
            const TensorView high = floats.row(2 * index);
            core.muls(high, high, 16.0F);
            core.add(floats.row(index), high, floats.row(2 * index + 1));
        }
    }

    static void finish() {}
};

}  // namespace

Streams int4_streams(const SwigluPlan& plan, std::vector<Region>& regions) {
    const TensorView x = *plan.place(x1, Role::activation, regions);
    const MatmulTensors tensors{.x1 = place_workspace(plan, "split", DType::int4, plan.problem.k, regions),
                                .x2 = *plan.place(x2, Role::weight, regions),
                                .out = place_workspace(plan, "workspace", DType::float16, plan.problem.n, regions),
                                .scale = plan.place(x2_scale, Role::weight, regions)->reshape(plan.problem.n)};
    const auto setup = std::make_shared<FusedInt4Setup>(plan, tensors, fused_scalar_work(plan.soc));
    setup->work.start_up.instructions = fused_int4_start_instructions;
    setup->x = x;
    setup->entries = plan.place(group_list, Role::activation, regions);
    setup->place_vector_tensors(plan, regions);
    return [setup](Count group, Count member) {
        if (member == 0) return direct_product_stream(*setup, group);
        return kernel_stream<FusedInt4VectorKernel>(setup->soc.family, setup->work.start_up, *setup, group, member);
    };
}

}  // namespace cubesim::grouped_swiglu
