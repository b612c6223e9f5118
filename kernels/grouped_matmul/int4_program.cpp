// What each core issues with an int4 weight. The vector cores split x where it lies, the cube cores multiply its
// half-rows, and the vector cores join those again.
// Follows op_kernel/grouped_matmul_antiquant_a8w4_msd.h of ops-transformer 9.1.0.
#include <algorithm>
#include <memory>
#include <optional>

#include "kernels/grouped_matmul/cube_kernel.hpp"
#include "kernels/grouped_matmul/grouped_plan.hpp"
#include "kernels/grouped_matmul/int4_plan.hpp"
#include "kernels/grouped_matmul/int4_split.hpp"
#include "kernels/grouped_matmul/slot_ring.hpp"
#include "kernels/toolkit/matmul/write_out.hpp"

namespace cubesim {
namespace {

namespace gm = grouped_matmul;

/// `list`, `tensors.x1` and the blocks count half-rows.
struct Int4Setup : ProductSetup {
    using ProductSetup::ProductSetup;

    SlotRing ring(AiCore& core, Count group) const {
        const Bytes slot_bytes = bytes_for(tiling.base_m * tiling.base_n, DType::float16);
        return {core, {workspace + group * slot_bytes, tiling.used_cores * slot_bytes}, GroupedTiling::slots_per_core};
    }

    TensorView x;
    TensorView assist;
    TensorView token_scale;
    Address workspace;
};

/// It leaves the last counts of free slots unawaited, as the vendor's does.
struct Int4CubeKernel : KernelCore<Int4Setup> {
    MatmulLoop loop{
        core,
        setup.soc,
        setup.tensors,
        setup.block_shape(),
        {.unit_flag = true, .work = setup.work.library, .head_chunks = head_steps(setup.problem, setup.tiling)}};
    WriteOut write_out{core, setup.soc, setup.tensors, {.block_n = setup.tiling.base_n, .unit_flag = true}};
    SlotRing ring = setup.ring(core, group);

    Generator<OutputBlock> begin() {
        loop.begin();
        core.full_barrier(CoreKind::cube);
        return setup.blocks(core, group);
    }
    Pattern pattern(const OutputBlock& block) const { return loop.pattern_of(block, &ring); }
    void run(const OutputBlock& block) {
        ring.await_slot(block);
        const TensorView sums = loop.multiply(block);
        write_out.write_to(ring.slot(block).as({DType::float16, sums.extent()}), block, sums);
        loop.release_sums();
        ring.after_cube_block(block);
    }
    void finish() {
        write_out.drain();
        loop.drain();
        loop.finish();
    }
};

/// A row to split, or else a block to finish.
struct Int4Piece {
    std::optional<Elements> row;
    OutputBlock block;
    Count first_slice = 0;  ///< of the block's, the first that falls to this core
};

Span whole_rows_of(const OutputBlock& block) { return {block.m.first / 2, block.m.size / 2}; }

struct Int4VectorKernel : KernelCore<Int4Setup> {
    const GroupedTiling& tiling = setup.tiling;
    const Count vector_cores = tiling.variant.vector_cores;
    const Extent both_halves{2 * tiling.slice_rows, tiling.base_n};
    Int4Split split{core, setup.problem.k};
    SlotRing ring = setup.ring(core, group);
    Queue sums{core, position::vecin, {"sums ready", "sums free"}, {DType::float16, both_halves}};
    Queue assists{core, position::vecin, {"assist ready", "assist free"}, {DType::float32, tiling.base_n}};
    Queue tokens{
        core, position::vecin, {"token scales ready", "token scales free"}, {DType::float32, tiling.slice_rows}};
    Queue results{core,
                  position::vecout,
                  {"results ready", "results free"},
                  {setup.problem.out_dtype, {tiling.slice_rows, tiling.base_n}}};
    const TensorView floats = core.ub(DType::float32, both_halves);
    const TensorView token_blocks = core.ub_for_brcb(tiling.slice_rows);

    Generator<Int4Piece> begin() {
        core.orders_vector_ops = true;
        count_rows();
        split.begin();
        for (Elements row = group * vector_cores + member - 1; row < setup.x.rows();
             row += tiling.used_cores * vector_cores) {
            Int4Piece piece{row};
            co_yield piece;
        }
        split.end();
        core.full_barrier(CoreKind::vector);

        // The cores take slices in turn through all blocks, and the last core the first.
        Count slices_before = 0;
        for (const OutputBlock& block : setup.blocks(core, group)) {
            Int4Piece piece{std::nullopt, block, (slices_before + member) % vector_cores};
            co_yield piece;
            slices_before += whole_rows_of(block).pieces(tiling.slice_rows);
        }
    }

    /// Only the time of this matters, since the stream has the rows written into it.
    void count_rows() {
        const TensorView words = setup.entries->as({DType::int32, 2 * setup.entries->columns()});
        const TensorView loaded = TensorView::at(in_ub(0), {DType::int32, words.extent()});
        const TensorView sizes = loaded.as(DType::float32);
        const TensorView totals = TensorView::at(in_ub(round_up(loaded.end, repeat_bytes)),
                                                 {DType::float32, ceil_div(sizes.columns(), vector_lanes)});
        core.copy(loaded, words);
        core.sync(Pipe::mte2, Pipe::vector, "list ready");
        core.cast(sizes, loaded);
        core.reduce(VectorOpcode::reduce_sum, totals, sizes.reshape({totals.columns(), vector_lanes}));
        core.cast(totals.as(DType::int32), totals);
        core.sync(Pipe::vector, Pipe::scalar, "rows counted");
    }

    Pattern pattern(const Int4Piece& piece) const {
        if (piece.row) return {{0}, {setup.x.row(*piece.row).start()}};
        const OutputBlock& block = piece.block;
        const Span rows = whole_rows_of(block);
        return {{rows.size, block.n.size, piece.first_slice},
                {ring.slot(block).start(), assist_of(block).start(), setup.token_scale.columns(rows).start(),
                 setup.tensors.out_of(block, rows).start()}};
    }
    TensorView assist_of(const OutputBlock& block) const {
        return setup.assist.row(block.pass.matrices.bias).columns(block.n);
    }

    void run(const Int4Piece& piece) {
        if (piece.row) return split.split(setup.x.row(*piece.row), setup.x.row(*piece.row));
        const OutputBlock& block = piece.block;
        const Span rows = whole_rows_of(block);
        ring.await_sums(block);
        const TensorView assist = assists.alloc(block.n.size);
        core.copy(assist, assist_of(block));
        assists.publish();
        for (Count slice = piece.first_slice; slice < rows.pieces(tiling.slice_rows); slice += vector_cores)
            finish_slice(block, rows.piece(slice, tiling.slice_rows), assist);
        assists.free();
        ring.after_vector_block(block);
    }

    /// A row's H and L lie side by side in the slot. In UB, all H come first.
    TensorView fetch_halves(const OutputBlock& block, Span rows) {
        const Span all_rows = whole_rows_of(block);
        const Elements width = block.n.size;
        const TensorView pairs = ring.slot(block)
                                     .as({DType::float16, {all_rows.size, 2 * width}})
                                     .rows({rows.first - all_rows.first, rows.size});
        const TensorView loaded = sums.alloc().reshape({2 * rows.size, width});
        for (const Count half : {0, 1})
            core.copy(loaded.rows({half * rows.size, rows.size}), pairs.columns({half * width, width}));
        sums.publish();
        TensorView widened = floats.reshape(loaded.extent());
        core.cast(widened, loaded);
        sums.free();
        return widened;
    }

    void finish_slice(const OutputBlock& block, Span rows, const TensorView& assist) {
        const TensorView halves = fetch_halves(block, rows);
        const TensorView values = halves.rows({0, rows.size});
        const TensorView low = halves.rows({rows.size, rows.size});
        core.muls(values, values, 16.0F);
        core.add(values, values, low);
        core.binary(VectorOpcode::add, values, values, assist, By::repeats);

        const TensorView scales = tokens.alloc(rows.size);
        core.copy(scales, setup.token_scale.columns(rows));
        tokens.publish();
        const TensorView& by_row = low;
        core.broadcast_column(by_row, scales, token_blocks);
        tokens.free();
        const TensorView rounded = results.alloc().reshape(values.extent());
        core.mul(values, values, by_row);
        core.orders_vector_ops = false;
        core.cast(rounded, values);
        core.orders_vector_ops = true;
        results.publish();
        core.work(setup.work.library.slice);
        core.copy(setup.tensors.out_of(block, rows), rounded, {.burst_per_row = true});
        results.free();
    }

    void finish() {
        for (Queue* queue : {&sums, &assists, &tokens, &results}) queue->drain();
    }
};

std::shared_ptr<const Int4Setup> place_int4_tensors(const Int4GroupedPlan& plan, std::vector<Region>& regions) {
    const auto place = [&](const TensorSlot& slot, Role role) { return *plan.place(slot, role, regions); };
    const TensorView x = place(gm::x1, Role::allocation);
    regions.back().in_l2 = true;
    const MatmulTensors tensors{.x1 = split_rows(x),
                                .x2 = place(gm::x2, Role::weight),
                                .out = place(gm::out, Role::output),
                                .scale = place(gm::x2_scale, Role::weight)};
    const auto setup =
        std::make_shared<Int4Setup>(plan, tensors, grouped_scalar_work(Kernel::pertoken_basic, plan.tiling, plan.soc));
    setup->list = plan.list.within({0, plan.list.rows()}, 2);
    setup->x = x;
    setup->entries = place(gm::group_list, Role::activation);
    setup->assist = place(gm::bias, Role::weight);
    setup->token_scale = place(gm::x1_scale, Role::activation).reshape(plan.list.rows());
    setup->workspace = in_gm(regions.size());
    regions.push_back({"workspace",
                       Role::workspace,
                       {1, 1, plan.tiling.used_cores * GroupedTiling::slots_per_core * plan.tiling.slot_bytes() / 2}});
    return setup;
}

}  // namespace

Program Int4GroupedPlan::program() const {
    Program program;
    if (problem.is_empty()) return program;
    Launch launch{std::string(grouped_profiler_type), tiling.used_cores, {CoreKind::cube}};
    for (Count i = 0; i < tiling.variant.vector_cores; ++i) launch.members.push_back(CoreKind::vector);
    launch.stream = [setup = place_int4_tensors(*this, program.regions)](Count group, Count member) {
        const Family family = setup->soc.family;
        if (member == 0) return kernel_stream<Int4CubeKernel>(family, setup->work.start_up, *setup, group, member);
        return kernel_stream<Int4VectorKernel>(family, setup->work.start_up, *setup, group, member);
    };
    program.launches.push_back(std::move(launch));
    return program;
}

}  // namespace cubesim
