// From L1 to L0, for one MMAD. A fractal is 16 rows of 32 bytes.
//
// L1 holds a tile in NZ: strips that are 32 bytes wide, one after another, whose rows are those of the stored matrix.
// The cube wants fractals of 16 lines (rows of x1, columns of x2) by 32 of k, in these orders:
//
//       L1, stored as (lines, k)      L1, stored as (k, lines)         L0A               L0B
//               k ->                         lines ->                  k ->              k ->
//       lines  0 2 4                  k     [0 1] [4 5]         lines  0 1 2      lines  0 2 4
//              1 3 5                        [2 3] [6 7]                3 4 5             1 3 5
//
// A transposing load makes two fractals of each bracketed tile of 32 x 32 bytes, one for each 16 of its lines. The
// pictures are of int8. With int4, a fractal is 64 deep and a tile makes four; with 16-bit floats, 16 and one.
#include "base/error.hpp"
#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {
namespace {

/// The same LOAD2D several times, at addresses that advance.
struct LoadSeries {
    Count loads = 1;
    Fractals dst_step = 0;
    Fractals src_step = 0;
    Count repeat = 0;
    Count src_stride = 1;
    Fractals gap = 0;
    Fractals pair_gap = 0;
};

/// The part of a tile in L1 that is loaded, with the series that takes it from each layout to each of L0.
struct LoadWindow {
    Fractals wide;
    Fractals deep;
    Fractals strip;  ///< from one strip of the tile to the next
    Fractals tile;   ///< that a transposing load makes at a time

    /// Each load transposes one strip, and so fills that many rows of fractals.
    LoadSeries a_transposed() const {
        return {.loads = ceil_div(wide, tile),
                .dst_step = tile * deep,
                .src_step = strip,
                .repeat = deep,
                .pair_gap = deep - 1};
    }

    /// Each load takes 16 lines from every strip.
    LoadSeries a_as_stored() const {
        return {.loads = wide, .dst_step = deep, .src_step = 1, .repeat = deep, .src_stride = strip};
    }

    /// Each load transposes one tile of every strip. If the width ends inside a tile, it writes fractals too many,
    /// which the next load overwrites; those of the last load are never read.
    LoadSeries b_transposed() const {
        return {.loads = deep,
                .dst_step = wide,
                .src_step = tile,
                .repeat = ceil_div(wide, tile),
                .src_stride = strip / tile,
                .gap = tile - 1};
    }

    /// L0B has the order of L1, so whole strips take one load. Otherwise the loads run along the longer side.
    LoadSeries b_as_stored() const {
        if (wide == strip) return {.repeat = wide * deep};
        if (wide >= deep) return {.loads = deep, .dst_step = wide, .src_step = strip, .repeat = wide};
        return {.loads = wide, .dst_step = 1, .src_step = 1, .repeat = deep, .src_stride = strip, .gap = wide - 1};
    }
};

void check_transposing_load(const Capabilities& chip, const TensorView& dst, const TensorView& src) {
    require_operands(chip.has_transposing_load,
                     "this chip's loads cannot transpose, so L1 must store x1 as (m, k) and x2 as (n, k)", dst, src);
    if (src.height % fractal_depth(src.dtype) != 0)
        throw ProgramError("this load transposes, so its buffer in L1 needs a multiple of {} rows of k",
                           fractal_depth(src.dtype));
    require_operands(src.dtype != DType::int4 || dst.space() == Space::l0b, "int4 is transposed only into L0B", dst,
                     src);
    require_operands(dst.origin.offset + round_up(dst.rows(), fractal_depth(src.dtype)) * dst.pitch <= dst.end,
                     "this load transposes, so it needs room in L0 for whole square tiles", dst, src);
}

}  // namespace

[[gnu::flatten]] void AiCore::load(View dst, View src, bool by_load3d) {
    require_operands(src.space() == Space::l1 && src.is_nz(), "L0A and L0B are loaded from a matrix in L1", dst, src);
    require_operands(src.stored_columns.first % fractal_depth(src.dtype) == 0,
                     "a load into L0 starts where a strip of L1 does, at a multiple of 32 bytes of the stored columns",
                     dst, src);
    // L0A is (m, k) and L0B is (k, n), so L1 stores a plain tile of x2 and a transposed one of x1 as (k, lines).
    const bool is_a = dst.space() == Space::l0a;
    const bool transposes = is_a == src.transposed;
    if (transposes) check_transposing_load(chip, dst, src);
    const LoadWindow window{.wide = ceil_div(is_a ? src.rows() : src.columns(), fractal_rows),
                            .deep = ceil_div(is_a ? src.columns() : src.rows(), fractal_depth(src.dtype)),
                            .strip = src.height / fractal_rows,
                            .tile = fractal_depth(src.dtype) / fractal_rows};
    // LOAD3D can transpose only floats, and into L0B it always does.
    if (by_load3d && (transposes ? is_float(src.dtype) : is_a)) {
        return emit(Load3d{.dst = dst.origin.offset,
                           .src = src.origin.offset,
                           .height = src.height,
                           .first_row = src.stored_rows.first,
                           .first_column = bytes_for(src.stored_columns.first, src.dtype),
                           .rows = (transposes ? window.deep : window.wide) * fractal_rows,
                           .columns = (transposes ? window.wide : window.deep) * data_block_bytes,
                           .space = dst.space(),
                           .transpose = transposes});
    }
    const LoadSeries series = transposes ? (is_a ? window.a_transposed() : window.b_transposed())
                                         : (is_a ? window.a_as_stored() : window.b_as_stored());
    const Bytes first = src.start().offset;
    for (Count index = 0; index < series.loads; ++index) {
        emit(Load2d{.dst = {dst.space(), dst.origin.offset + index * series.dst_step * fractal_bytes},
                    .src = first + index * series.src_step * fractal_bytes,
                    .repeat = series.repeat,
                    .src_stride = series.src_stride,
                    .gap = series.gap,
                    .pair_gap = series.pair_gap,
                    .transpose = transposes,
                    .elements = transposes ? src.dtype : DType::int8});
    }
}

}  // namespace cubesim
