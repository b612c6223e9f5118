#include "kernels/weight_layout/relayout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/toolkit/api/queue.hpp"
#include "kernels/toolkit/kernel_stream.hpp"

namespace cubesim {
namespace {

constexpr Extent relayout_tile{128, 256};

/// Both sides are bytes, and have the same rows and columns, so `to` may be a transposed view.
struct Relayout {
    TensorView from;
    TensorView to;
    Count matrices;
    Count cores = 1;

    Count tiles_down() const { return ceil_div(from.rows(), relayout_tile.rows); }
    Count tiles_across() const { return ceil_div(from.columns(), relayout_tile.columns); }
    Count tiles() const { return matrices * tiles_down() * tiles_across(); }

    TensorView tile(const TensorView& side, Count index) const {
        return side.matrix(index / tiles_across() / tiles_down())
            .slice(Span{0, from.rows()}.piece(index / tiles_across() % tiles_down(), relayout_tile.rows),
                   Span{0, from.columns()}.piece(index % tiles_across(), relayout_tile.columns));
    }
};

/// UB holds a tile in the same format as global memory.
TensorView alloc_like(Queue& queue, const TensorView& tile) {
    const TensorView buffer = queue.alloc();
    return tile.is_nz() ? buffer.as_nz(tile.extent()) : buffer.as({DType::int8, tile.extent()});
}

struct RelayoutKernel : KernelCore<Relayout> {
    Queue loaded{core, position::vecin, {"tile ready", "tile free"}, {DType::int8, relayout_tile}, {2}};
    Queue rearranged{core, position::vecout, {"new tile ready", "new tile free"}, {DType::int8, relayout_tile}, {2}};

    Generator<Count> begin() const {
        for (Count tile = group; tile < setup.tiles(); tile += setup.cores) co_yield tile;
    }
    void run(Count tile) {
        const TensorView src = setup.tile(setup.from, tile);
        const TensorView dst =
            setup.to.transposed ? setup.tile(setup.to, tile).transpose() : setup.tile(setup.to, tile);
        const TensorView before = alloc_like(loaded, src);
        core.copy(before, src, {.burst_per_row = true});
        loaded.publish();
        const TensorView after = alloc_like(rearranged, dst);
        rearrange(after, before);
        loaded.free();
        rearranged.publish();
        core.copy(dst, after, {.burst_per_row = true});
        rearranged.free();
    }
    void finish() {
        loaded.drain();
        rearranged.drain();
    }

    void rearrange(const TensorView& after, const TensorView& before) {
        const Extent whole_blocks{before.rows(), round_up(before.columns(), data_block_bytes)};
        if (!setup.to.transposed) return core.copy(after.first(whole_blocks), before.first(whole_blocks));
        for (const Span columns : cut(before.columns(), data_block_bytes)) {
            for (const Span rows : cut(before.rows(), data_block_bytes))
                core.gather(after.slice(columns, rows), before.slice(rows, columns).transpose());
        }
    }
};

}  // namespace

Launch relayout_launch(const Soc& soc, const std::vector<Region>& regions, std::size_t from, std::size_t to,
                       bool transpose) {
    // Small kernels in published profiles start in a third of a matmul's time.
    static constexpr ScalarWork start_up{400, ScalarWork::Kind::start_up};
    Relayout job{.from = TensorView::global(in_gm(from), DType::int8, regions[from].shape, regions[from].format),
                 .to = TensorView::global(in_gm(to), DType::int8, regions[to].shape, regions[to].format, transpose),
                 .matrices = regions[from].shape.batches};
    job.cores = std::clamp<Count>(cores_with_vector_unit(soc), 1, job.tiles());
    return {
        .name = fmt::format("{} {} to {}", transpose ? "Transpose" : "TransData", regions[from].name, regions[to].name),
        .groups = job.cores,
        .members = {core_with_vector_unit(soc)},
        .stream = [family = soc.family, job](Count group, Count member) {
            return kernel_stream<RelayoutKernel>(family, start_up, job, group, member);
        }};
}

}  // namespace cubesim
