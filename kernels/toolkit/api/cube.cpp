// Products, and the ways into and out of L0C.
#include "base/error.hpp"
#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {

void AiCore::mmad(View c, View a, View b, const MmadOptions& options) {
    require_operands(a.space() == Space::l0a && b.space() == Space::l0b && a.columns() == b.rows(),
                     "mmad multiplies (m, k) in L0A by (k, n) in L0B", a, b);
    require_operands(a.dtype == b.dtype, "mmad's operands have one type", a, b);
    require_operands(is_float(c.dtype) == is_float(a.dtype), "integers are summed as int32 and floats as float32", c,
                     a);
    if (c.space() != Space::l0c || c.extent() != Extent(a.rows(), b.columns()))
        throw ProgramError("the product is ({}, {}) in L0C, not {}", a.rows(), b.columns(), c.text());
    emit(Mmad{.c = c.origin.offset,
              .a = a.origin.offset,
              .b = b.origin.offset,
              .m = c.rows() == 1 ? fractal_rows : c.rows(),
              .n = c.columns(),
              .k = a.columns(),
              .start = options.start,
              .unit_flag = options.unit_flag,
              .operands = a.dtype,
              .bias = options.bias});
}

void AiCore::tile_mmad(View c, View a, View b, const MmadOptions& options) {
    constexpr Fractals min_pipelined_fractals = 10;
    mmad(c, a, b, options);
    const Mmad& op = std::get<Mmad>(batch().back());
    if (op.m / fractal_rows * (op.n / fractal_rows) < min_pipelined_fractals) barrier(Pipe::cube);
}

void AiCore::fixpipe(View dst, View sums, const FixpipeOptions& options) {
    require_operands(chip.has_fixpipe, "this chip has no fixpipe: its sums leave L0C by a copy() to UB", dst, sums);
    require_operands(sums.space() == Space::l0c && !dst.is_nz() && !dst.transposed && dst.extent() == sums.extent(),
                     "the fixpipe stores sums from L0C as plain rows of the same shape", dst, sums);
    emit(Fixpipe{.dst = dst.start(),
                 .src = sums.start().offset,
                 .m = sums.rows(),
                 .n = sums.columns(),
                 .pitch = dst.pitch,
                 .conversion = {dst.dtype, options.per_channel, is_float(sums.dtype)},
                 .unit_flag = options.unit_flag ? UnitFlag::hand_over : UnitFlag::off,
                 .atomic = options.atomic,
                 .relu = options.relu,
                 .src_height = sums.height == round_up(sums.rows(), fractal_rows) ? 0 : sums.height,
                 .table = options.table});
}

void AiCore::sums_to_ub(View dst, View sums, const std::optional<TensorView>& words) {
    const Bytes start = dst.start().offset;
    emit(L0cToUb{.dst = round_down(start, data_block_bytes),
                 .src = sums.start().offset,
                 .strips = ceil_div(sums.columns(), fractal_rows),
                 .rows = sums.height,
                 .conversion = {dst.dtype, words.has_value()},
                 .table = words ? words->start().offset : 0,
                 .half = start % data_block_bytes / fractal_rows});
}

/// C2UB writes only whole strips, so each passes through a spare buffer on its way into the rows.
void AiCore::sums_to_rows(View dst, View sums) {
    if (spare_strip_.rows() < sums.height) spare_strip_ = ub(DType::int32, {sums.height, fractal_rows});
    for (const Span columns : cut(sums.columns(), fractal_rows)) {
        sums_to_ub(spare_strip_, sums.columns(columns));
        barrier(Pipe::vector);
        copy(dst.columns(columns), spare_strip_.first({sums.rows(), columns.size}));
        barrier(Pipe::vector);
    }
}

void AiCore::bias_to_sums(View sums, View bias) {
    for (const Span rows : cut(sums.rows(), fractal_rows)) {
        emit(BiasToL0c{.dst = sums.rows(rows).start().offset,
                       .src = bias.start().offset,
                       .fractals = ceil_div(sums.columns(), fractal_rows),
                       .gap = sums.height / fractal_rows - 1});
    }
}

}  // namespace cubesim
