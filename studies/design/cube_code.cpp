// Copies, products and the fixpipe, from tensors to instructions.
#include "base/error.hpp"
#include "kernels/toolkit/matmul/fractal_loads.hpp"
#include "kernels/toolkit/matmul/mmad.hpp"
#include "studies/design/tensor_code.hpp"

namespace cubesim::design {
namespace {

bool have_one_shape(const TensorView& one, const TensorView& other) {
    return one.down().size == other.down().size && one.across().size == other.across().size;
}

/// L0A is (m, k) and L0B is (k, n), so a plain tile of x2 and a transposed one of x1 have rows that run along k.
void load_fractals(Assembler& code, const TensorView& dst, const TensorView& src, bool can_transpose) {
    require_operands(src.space() == Space::l1 && src.height > 0, "L0A and L0B are loaded from a matrix in L1", dst,
                     src);
    const bool is_a = dst.space() == Space::l0a;
    const L1Window window{.tile = src.origin.offset,
                          .height = src.height,
                          .rows_run_along_k = is_a == src.transposed,
                          .lines = is_a ? src.down() : src.across(),
                          .k = is_a ? src.across() : src.down()};
    require_operands(can_transpose || !window.rows_run_along_k,
                     "this chip's loads cannot transpose, so L1 must store x1 as (m, k) and x2 as (n, k)", dst, src);
    if (window.rows_run_along_k && src.height % fractal_depth != 0)
        throw ProgramError("this load transposes, so its buffer in L1 needs a multiple of {} rows of k", fractal_depth);
    require_operands(src.columns.first % block_bytes == 0,
                     "a load into L0 starts where a strip of L1 does, at a multiple of 32 of the stored columns", dst,
                     src);
    require_operands(!window.rows_run_along_k || dst.extent >= round_up(dst.rows.size, block_bytes) * dst.pitch,
                     "this load transposes, so it needs room in L0 for whole tiles of 32 x 32", dst, src);
    if (is_a) return load_l0a(code, dst.origin.offset, window);
    load_l0b(code, dst.origin.offset, window);
}

Copy copy_of_strips(const TensorView& dst, const TensorView& src) {
    const auto starts_strip = [](const TensorView& view) {
        return view.height > 0 && view.columns.first * size_of(view.dtype) % block_bytes == 0;
    };
    require_operands(starts_strip(dst) && starts_strip(src), "NZ is copied to NZ, from the start of a strip", dst, src);
    return {.dst = dst.start(),
            .src = src.start(),
            .bursts = ceil_div(src.row_bytes(), block_bytes),
            .bytes = src.rows.size * block_bytes,
            .dst_pitch = dst.height * block_bytes,
            .src_pitch = src.height * block_bytes};
}

Copy copy_of_rows(const TensorView& dst, const TensorView& src) {
    if (dst.is_dense() && src.is_dense()) return {dst.start(), src.start(), 1, src.rows.size * src.row_bytes()};
    return {dst.start(), src.start(), src.rows.size, src.row_bytes(), dst.pitch, src.pitch};
}

/// The 310P has no ND2NZ, so each strip takes a COPY with a burst for each row.
void copy_rows_to_strips(Assembler& code, const TensorView& dst, const TensorView& src, bool bypass_l2) {
    const Span row{0, src.row_bytes()};
    for (Count strip = 0; strip < row.pieces(block_bytes); ++strip) {
        const Span bytes = row.piece(strip, block_bytes);
        code.emit(Copy{.dst = dst.start() + nz_offset(dst.height, 0, bytes.first),
                       .src = src.start() + bytes.first,
                       .bursts = src.rows.size,
                       .bytes = bytes.size,
                       .dst_pitch = block_bytes,
                       .src_pitch = src.pitch,
                       .bypass_l2 = bypass_l2});
    }
}

/// C2UB writes whole strips of 16 columns, so each strip passes through a spare buffer on its way into the rows.
void copy_sums_to_rows(CoreBuilder& core, const TensorView& dst, const TensorView& src) {
    Assembler& code = core.code();
    const Elements height = round_up(src.rows.size, fractal_rows);
    const TensorView spare = core.spare_strip(height);
    for (Count strip = 0; strip < src.columns.pieces(fractal_rows); ++strip) {
        const Span columns = src.columns.piece(strip, fractal_rows);
        code.emit(L0cToUb{
            .dst = spare.origin.offset, .src = src.origin.offset + sums_bytes(height, columns.first), .rows = height});
        code.barrier(Pipe::vector);
        code.emit(copy_of_rows(dst.slice(src.rows, columns), spare.slice(src.rows, {0, columns.size})));
        code.barrier(Pipe::vector);
    }
}

}  // namespace

void require_operands(bool condition, std::string_view rule, const TensorView& first, const TensorView& second) {
    if (!condition) throw ProgramError("{}, but the operands are {} and {}", rule, first.text(), second.text());
}

void emit_copy(CoreBuilder& core, const TensorView& dst, const TensorView& src, bool bypass_l2) {
    Assembler& code = core.code();
    const bool is_310p = core.program().soc().is_310p();
    if (src.space() == Space::l0c) {
        require_operands(is_310p, "sums leave L0C by fixpipe()", dst, src);
        require_operands(dst.space() == Space::ub, "this chip's sums leave L0C by a copy() to UB", dst, src);
    }
    require_operands(dst.dtype == src.dtype && have_one_shape(dst, src), "a copy keeps the type and shape", dst, src);
    if (dst.space() == Space::l0a || dst.space() == Space::l0b) return load_fractals(code, dst, src, !is_310p);
    if (src.space() == Space::l0c) return copy_sums_to_rows(core, dst, src);
    require_operands(dst.transposed == src.transposed, "only a load into L0 can transpose", dst, src);

    if (dst.space() == Space::bias_table || dst.space() == Space::fixpipe_buffer) {
        require_operands(src.space() == Space::l1 && src.rank == 1 && dst.start().offset == 0,
                         "a table is loaded at its start, from a vector in L1", dst, src);
        return code.emit(LoadTable{dst.space(), src.start().offset, src.row_bytes()});
    }
    if (dst.space() == Space::l1 && dst.height > 0 && src.height == 0) {
        if (is_310p) return copy_rows_to_strips(code, dst, src, bypass_l2);
        return code.emit(
            Nd2Nz{dst.start().offset, src.start(), src.rows.size, src.row_bytes(), src.pitch, dst.height, bypass_l2});
    }
    Copy copy = dst.height > 0 || src.height > 0 ? copy_of_strips(dst, src) : copy_of_rows(dst, src);
    copy.bypass_l2 = bypass_l2;
    code.emit(copy);
}

void emit_product(Assembler& code, const TensorView& c, const TensorView& a, const TensorView& b, SumsFrom start,
                  UnitFlag unit_flag) {
    require_operands(a.space() == Space::l0a && b.space() == Space::l0b && a.columns.size == b.rows.size,
                     "mmad multiplies (m, k) in L0A by (k, n) in L0B", a, b);
    if (c.space() != Space::l0c || c.rows.size != a.rows.size || c.columns.size != b.columns.size)
        throw ProgramError("the product is ({}, {}) in L0C, not {}", a.rows.size, b.columns.size, c.text());
    emit_mmad(code, {c.origin.offset, a.origin.offset, b.origin.offset, c.rows.size, c.columns.size, a.columns.size,
                     start, unit_flag});
}

void emit_fixpipe(CoreBuilder& core, Fixpipe op, const TensorView& dst, const TensorView& src) {
    require_operands(!core.program().soc().is_310p(), "this chip has no fixpipe: its sums leave L0C by a copy() to UB",
                     dst, src);
    require_operands(src.space() == Space::l0c && dst.height == 0 && !dst.transposed && have_one_shape(dst, src),
                     "the fixpipe stores sums from L0C as plain rows of the same shape", dst, src);
    op.dst = dst.start();
    op.src = src.origin.offset;
    op.m = src.rows.size;
    op.n = src.columns.size;
    op.pitch = dst.pitch;
    op.conversion.to = dst.dtype;
    core.code().emit(op);
}

}  // namespace cubesim::design
