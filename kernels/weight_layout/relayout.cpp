#include "kernels/weight_layout/relayout.hpp"

#include <fmt/core.h>

#include "kernels/toolkit/assembler.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim {
namespace {

constexpr Elements tile_rows = 128;
constexpr Bytes tile_columns = 256;

/// A tile of one side, which UB holds in the same format as global memory.
struct TileSide {
    std::size_t index;
    Region region;
    Count matrix = 0;
    Span rows;
    Span columns;
    Bytes ub = 0;

    bool is_nz() const { return region.format == Format::nz; }
    Bytes ub_row_pitch() const { return is_nz() ? block_bytes : round_up(columns.size, block_bytes); }
    Bytes ub_offset(Elements row, Bytes column) const {
        return ub + (is_nz() ? nz_offset(rows.size, row, column) : row * ub_row_pitch() + column);
    }

    Copy load() const {
        const MatrixShape& shape = region.shape;
        const Address start = in_gm(index, matrix * shape.matrix_bytes(region.format));
        if (!is_nz()) {
            return {in_ub(ub),      start + (rows.first * shape.row_bytes + columns.first),
                    rows.size,      columns.size,
                    ub_row_pitch(), shape.row_bytes};
        }
        const Bytes strip = rows.size * block_bytes;
        return {in_ub(ub),
                start + nz_offset(shape.nz_height(), rows.first, columns.first),
                columns.pieces(block_bytes),
                strip,
                strip,
                shape.nz_height() * block_bytes};
    }

    Copy store() const {
        const Copy copy = load();
        return {copy.src, copy.dst, copy.bursts, copy.bytes, copy.src_pitch, copy.dst_pitch};
    }
};

struct Relayout {
    Family family;
    TileSide from;
    TileSide to;
    bool transpose;
    Count cores = 1;

    Count tiles_down() const { return ceil_div(from.region.shape.rows, tile_rows); }
    Count tiles_across() const { return ceil_div(from.region.shape.row_bytes, tile_columns); }
    Count tiles() const { return from.region.shape.batches * tiles_down() * tiles_across(); }
};

void rearrange(Assembler& code, const TileSide& from, const TileSide& to, bool transpose) {
    for (Bytes column = 0; column < from.columns.size; column += block_bytes) {
        if (!transpose) {
            code.emit(Copy{in_ub(to.ub_offset(0, column)), in_ub(from.ub_offset(0, column)), from.rows.size,
                           block_bytes, to.ub_row_pitch(), from.ub_row_pitch()});
            continue;
        }
        for (Elements row = 0; row < from.rows.size; row += block_bytes) {
            code.emit(Gather{.dst = {to.ub_offset(column, row), to.ub_row_pitch()},
                             .src = {from.ub_offset(row, column), 1},
                             .src_column_stride = from.ub_row_pitch(),
                             .rows = std::min(block_bytes, from.columns.size - column),
                             .columns = std::min(block_bytes, from.rows.size - row)});
        }
    }
}

Stream relayout_stream(Relayout job, Count core) {
    constexpr Count start_up_instructions =
        400;  // small kernels in published profiles start in a third of a matmul's time
    Assembler code(job.family);
    code.emit(ScalarWork{start_up_instructions, ScalarWork::Kind::start_up});
    Allocator ub;
    BufferRing loaded(code, {Pipe::mte2, Pipe::vector, "tile ready", "tile free"}, ub, tile_rows * tile_columns, 2);
    BufferRing rearranged(code, {Pipe::vector, Pipe::mte3, "new tile ready", "new tile free"}, ub,
                          tile_rows * tile_columns, 2);
    TileSide& from = job.from;
    TileSide& to = job.to;
    for (Count tile = core; tile < job.tiles(); tile += job.cores) {
        from.matrix = to.matrix = tile / job.tiles_across() / job.tiles_down();
        from.rows = Span{0, from.region.shape.rows}.piece(tile / job.tiles_across() % job.tiles_down(), tile_rows);
        from.columns = Span{0, from.region.shape.row_bytes}.piece(tile % job.tiles_across(), tile_columns);
        to.rows = job.transpose ? from.columns : from.rows;
        to.columns = job.transpose ? from.rows : from.columns;

        from.ub = loaded.acquire();
        code.emit(from.load());
        loaded.publish();
        to.ub = rearranged.acquire();
        rearrange(code, from, to, job.transpose);
        loaded.release();
        rearranged.publish();
        code.emit(to.store());
        rearranged.release();
        co_yield code.batch();
    }
    loaded.drain();
    rearranged.drain();
    code.emit(Barrier{});
    co_yield code.batch();
}

}  // namespace

Launch relayout_launch(const Soc& soc, const std::vector<Region>& regions, std::size_t from, std::size_t to,
                       bool transpose) {
    Relayout job{soc.family, {from, regions[from]}, {to, regions[to]}, transpose};
    job.cores = std::clamp<Count>(soc.is_310p() ? soc.cube_cores : soc.vector_cores, 1, job.tiles());
    return {
        .name = fmt::format("{} {} to {}", transpose ? "Transpose" : "TransData", regions[from].name, regions[to].name),
        .groups = job.cores,
        .members = {soc.is_310p() ? CoreKind::unified : CoreKind::vector},
        .stream = [job](Count core, std::size_t /*member*/) { return relayout_stream(job, core); }};
}

}  // namespace cubesim
