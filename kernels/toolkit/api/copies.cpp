// Copies between global memory, L1, UB and the tables.
#include <algorithm>

#include "kernels/toolkit/api/ai_core.hpp"

namespace cubesim {
namespace {

bool starts_strip(const TensorView& view) {
    return !view.is_nz() || view.stored_columns.first % fractal_depth(view.dtype) == 0;
}

/// A burst for each row.
Copy copy_of_rows(const TensorView& dst, const TensorView& src, const CopyOptions& options) {
    return {.dst = dst.start(),
            .src = src.start(),
            .bursts = src.stored_rows.size,
            .bytes = src.row_bytes(),
            .dst_pitch = dst.pitch,
            .src_pitch = src.pitch,
            .bypass_l2 = src.bypass_l2,
            .atomic = options.add_as.has_value(),
            .atomic_type = options.add_as.value_or(DType::int16)};
}

}  // namespace

[[gnu::flatten]] void AiCore::copy(View dst, View src, const CopyOptions& options) {
    if (src.space() == Space::l0c) {
        require_operands(!chip.has_fixpipe, "sums leave L0C by fixpipe()", dst, src);
        require_operands(dst.space() == Space::ub, "this chip's sums leave L0C by a copy() to UB", dst, src);
    }
    if (options.padding) return copy_padded(dst, src, *options.padding);
    const bool widens = dst.space() == Space::bias_table && src.dtype == DType::float16 && dst.dtype == DType::float32;
    require_operands((dst.dtype == src.dtype || widens) && dst.extent() == src.extent(),
                     "a copy keeps the type and shape", dst, src);
    require_operands(!options.add_as || dst.space() == Space::gm, "an atomic copy adds to global memory", dst, src);
    if (src.space() == Space::l0c) return sums_to_rows(dst, src);
    if (dst.space() == Space::l0a || dst.space() == Space::l0b) return load(dst, src);
    require_operands(dst.transposed == src.transposed, "only a load into L0 can transpose", dst, src);

    if (dst.space() == Space::bias_table || dst.space() == Space::fixpipe_buffer) {
        require_operands(src.space() == Space::l1 && src.rank == 1, "a table is loaded from a vector in L1", dst, src);
        return emit(LoadTable{dst.space(), src.start().offset, dst.row_bytes(), dst.start().offset, widens});
    }
    require_operands(starts_strip(dst) && starts_strip(src), "NZ is copied from the start of a strip", dst, src);
    if (dst.is_nz() && !src.is_nz() && dst.space() == Space::l1 && chip.has_nd2nz) return nd2nz(dst, src);
    if (dst.is_nz() != src.is_nz()) return reorder(dst, src, src.stored_rows.size, options);

    Copy op = copy_of_rows(dst, src, options);
    if (src.is_nz()) {
        op.bursts = ceil_div(src.row_bytes(), data_block_bytes);
        op.bytes = src.stored_rows.size * data_block_bytes;
        op.dst_pitch = dst.block_pitch();
        op.src_pitch = src.block_pitch();
    } else if (!options.burst_per_row && dst.is_dense() && src.is_dense()) {
        op.bytes *= std::exchange(op.bursts, 1);
    }
    emit(op);
}

void AiCore::copy_padded(View dst, View src, const Padding& padding) {
    const auto [left, right, bits] = padding;
    const Count width = row_of(src.dtype).bits;
    require_operands(dst.dtype == src.dtype && !src.is_nz() && !src.transposed && !dst.transposed &&
                         dst.extent() == Extent(src.rows(), left + src.columns() + right),
                     "a padded copy keeps the type, and lengthens plain rows by its padding", dst, src);
    require_operands(
        width >= 8 && width <= 32 && std::min(left, right) >= 0 && std::max(left, right) <= fractal_depth(src.dtype),
        "padding is at most a block on each side, of elements of 8 to 32 bits", dst, src);
    Copy op = copy_of_rows(dst, src, {});
    op.filler = Filler::pattern;
    op.left_padding = bytes_for(left, src.dtype);
    op.right_padding = bytes_for(right, src.dtype);
    for (Count bit = 0; bit < 32; bit += width) op.pattern |= (bits & ((Count{1} << width) - 1)) << bit;
    emit(op);
}

void AiCore::nd2nz(View dst, View src, Bytes max_pitch) {
    emit(Nd2Nz{.dst = dst.start().offset,
               .src = src.start(),
               .rows = src.stored_rows.size,
               .row_bytes = src.row_bytes(),
               .pitch = src.pitch,
               .height = std::max<Count>(dst.height, 1),
               .bypass_l2 = src.bypass_l2},
         max_pitch);
}

[[gnu::flatten]] void AiCore::reorder(View dst, View src, Count rows_together, const CopyOptions& options) {
    const Copy whole = copy_of_rows(dst, src, options);
    for (const Span bytes : cut(whole.bytes, data_block_bytes)) {
        for (const Span rows : cut(whole.bursts, rows_together)) {
            Copy part = whole;
            part.dst.offset += bytes.first / data_block_bytes * dst.block_pitch() + rows.first * dst.pitch;
            part.src.offset += bytes.first / data_block_bytes * src.block_pitch() + rows.first * src.pitch;
            part.bursts = rows.size;
            part.bytes = bytes.size;
            emit(part);
        }
    }
}

void AiCore::copy_blocks(View dst, View src) {
    const Bytes bytes = round_up(dst.row_bytes(), data_block_bytes);
    emit(Copy{.dst = dst.start(), .src = src.start(), .bytes = bytes, .surplus = bytes - src.row_bytes()});
}

void AiCore::gather(View dst, View src) {
    emit(Gather{.dst = {.start = dst.start().offset, .pitch = dst.pitch},
                .src = {.start = src.start().offset, .pitch = src.transposed ? 1 : src.pitch},
                .src_column_stride = src.transposed ? src.pitch : 1,
                .rows = dst.rows(),
                .columns = dst.row_bytes()});
}

}  // namespace cubesim
