#include "studies/design/tensor_view.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace cubesim::design {

TensorView TensorView::of_region(const void* program, std::size_t index, const Region& region) {
    if (region.dimensions.size() > 3) throw ProgramError("a tensor has at most three dimensions");
    return {.owner = program,
            .origin = in_gm(index),
            .extent = region.bytes(),
            .dtype = region.dtype.value_or(DType::int8),
            .rank = region.dimensions.size(),
            .matrices = region.shape.batches,
            .rows = {0, region.shape.rows},
            .columns = {0, region.dimensions.back()},
            .pitch = region.shape.row_bytes,
            .height = region.format == Format::nz ? region.shape.nz_height() : 0};
}

TensorView TensorView::laid_out(const void* owner, Address origin, const Shape& shape, DType dtype) {
    const auto is_size = [](Elements size) { return size >= 1 && size <= largest_local_size; };
    if (shape.empty() || shape.size() > 2 || !std::ranges::all_of(shape, is_size))
        throw ProgramError("a buffer has one or two sizes from 1 to {}, not {}", largest_local_size, shape_text(shape));
    const Elements rows = shape.size() == 2 ? shape.front() : 1;
    TensorView view{.owner = owner,
                    .origin = origin,
                    .dtype = dtype,
                    .rank = shape.size(),
                    .rows = {0, rows},
                    .columns = {0, shape.back()}};
    view.pitch = origin.space == Space::gm ? view.row_bytes() : round_up(view.row_bytes(), block_bytes);
    view.extent = rows * view.pitch;
    if (origin.space == Space::l1 && view.rank == 2) {
        view.height = round_up(rows, fractal_rows);
        view.extent = view.height * view.pitch;
    }
    if (!is_l0(origin.space)) return view;

    const bool holds_sums = origin.space == Space::l0c;
    const DType held = holds_sums ? DType::int32 : DType::int8;
    if (dtype != held || view.rank != 2)
        throw ProgramError("{} holds matrices of {}, not {}", name_of(origin.space), name_of(held), view.text());
    // A transposing load fills whole squares of 32 x 32 bytes.
    view.extent = holds_sums ? sums_bytes(rows, shape.back()) : round_up(rows, block_bytes) * view.pitch;
    return view;
}

Address TensorView::start() const {
    const Bytes column = columns.first * size_of(dtype);
    return origin + (height > 0 ? nz_offset(height, rows.first, column) : rows.first * pitch + column);
}

Shape TensorView::shape() const {
    if (rank == 1) return {columns.size};
    if (rank == 2) return {down().size, across().size};
    return {matrices, down().size, across().size};
}

std::string TensorView::text() const {
    return fmt::format("{} {} in {}{}", name_of(dtype), shape_text(shape()), name_of(space()),
                       transposed ? ", transposed" : "");
}

TensorView TensorView::matrix(Count index) const {
    TensorView one = *this;
    one.extent = extent / matrices;
    one.origin.offset += index * one.extent;
    one.rank = 2;
    one.matrices = 1;
    return one;
}

TensorView TensorView::slice(Span new_down, Span new_across) const {
    if (is_l0(space()))
        throw ProgramError("{} holds fractals, which cannot be sliced: give alloc() or view() a shape",
                           name_of(space()));
    const auto fits = [](Span part, Span whole) {
        return part.first >= 0 && part.size > 0 && part.end() <= whole.size;
    };
    if (!fits(new_down, down()) || !fits(new_across, across())) {
        throw ProgramError("the slice [{}:{}, {}:{}] of {} is empty or too large", new_down.first, new_down.end(),
                           new_across.first, new_across.end(), text());
    }
    if (transposed) std::swap(new_down, new_across);
    TensorView part = *this;
    part.rows = {rows.first + new_down.first, new_down.size};
    part.columns = {columns.first + new_across.first, new_across.size};
    return part;
}

TensorView TensorView::turned() const {
    if (rank == 1 || (space() != Space::gm && space() != Space::l1))
        throw ProgramError("only a matrix in GM or L1 has a transposed view, not {}", text());
    TensorView other = *this;
    other.transposed = !transposed;
    return other;
}

TensorView TensorView::reinterpreted(const Shape& new_shape, DType new_dtype, Elements offset) const {
    const Bytes skipped = std::clamp<Elements>(offset, 0, extent) * size_of(dtype);
    TensorView other = laid_out(owner, start() + skipped, new_shape, new_dtype);
    const Bytes room = origin.offset + extent - other.origin.offset;
    // Only a transposing load needs whole squares, and it asks for them itself.
    const Elements lines = space() == Space::l0a ? other.rows.size : other.columns.size;
    const Elements depth = space() == Space::l0a ? other.columns.size : other.rows.size;
    const bool holds_operands = space() == Space::l0a || space() == Space::l0b;
    const Bytes needed = holds_operands ? round_up(lines, fractal_rows) * round_up(depth, fractal_depth) : other.extent;
    if (offset < 0 || needed > room)
        throw ProgramError("{} at offset {} does not fit into {}", other.text(), offset, text());
    other.extent = std::min(other.extent, room);
    return other;
}

}  // namespace cubesim::design
