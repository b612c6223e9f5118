#include <algorithm>

#include "base/error.hpp"
#include "studies/design/builder.hpp"

namespace cubesim::design {

TensorType checked_type(Space space, const Shape& shape, DType dtype) {
    const auto is_size = [](Elements size) { return size >= 1 && size <= largest_local_size; };
    if (shape.empty() || shape.size() > 2 || !std::ranges::all_of(shape, is_size))
        throw ProgramError("a buffer has one or two sizes from 1 to {}, not {}", largest_local_size, shape_text(shape));
    const TensorType type{dtype, shape.size() == 2 ? Extent(shape[0], shape[1]) : Extent(shape[0])};
    using enum DType;
    const bool holds_sums = space == Space::l0c;
    const DTypeSet held = holds_sums ? DTypeSet{int32, float32} : DTypeSet{int8, int4, float16, bfloat16};
    if (is_l0(space) && (!held.contains(dtype) || shape.size() != 2)) {
        throw ProgramError("{} holds matrices of {}, not {}", name_of(space),
                           holds_sums ? "int32 or float32" : "int8, int4, float16 or bfloat16",
                           TensorView::at({space}, type).text());
    }
    return type;
}

TensorView checked_slice(const TensorView& view, Span rows, Span columns) {
    if (is_l0(view.space()))
        throw ProgramError("{} holds fractals, which cannot be sliced: give alloc() or view() a shape",
                           name_of(view.space()));
    const auto fits = [](Span part, Elements size) {
        return part.first >= 0 && part.size > 0 && part.size <= size - part.first;
    };
    if (!fits(rows, view.rows()) || !fits(columns, view.columns())) {
        throw ProgramError("the slice [{}:{}, {}:{}] of {} is empty or too large", rows.first, rows.end(),
                           columns.first, columns.end(), view.text());
    }
    const TensorView part = view.slice(rows, columns);
    if (part.dtype == DType::int4 && (part.stored_columns.first | part.stored_columns.size) % 2 != 0)
        throw ProgramError("a slice of {} cannot split the two values of a byte", view.text());
    return part;
}

TensorView checked_transpose(const TensorView& view) {
    if (view.rank == 1 || (view.space() != Space::gm && view.space() != Space::l1))
        throw ProgramError("only a matrix in GM or L1 has a transposed view, not {}", view.text());
    return view.transpose();
}

TensorView checked_view(const TensorView& view, const Shape& shape, DType dtype, Elements offset) {
    TensorView other = view.as(checked_type(view.space(), shape, dtype));
    other.origin.offset += bytes_for(std::clamp<Elements>(offset, 0, 2 * view.end), view.dtype);
    if (view.dtype == DType::int4 && offset % 2 != 0) throw ProgramError("an offset into {} must be even", view.text());
    if (offset < 0 || other.origin.offset + other.matrix_bytes() > view.end)
        throw ProgramError("{} at offset {} does not fit into {}", other.text(), offset, view.text());
    return other;
}

TensorView checked_alloc(Queue& queue, const Shape& shape) {
    const TensorView& tile = queue.tile();
    if (is_l0(tile.space())) return queue.alloc(checked_view(tile, shape, tile.dtype, 0).extent());
    if (shape.size() != tile.rank) throw ProgramError("{} is no corner of {}", shape_text(shape), tile.text());
    return queue.alloc(checked_slice(tile, {0, tile.rank == 2 ? shape.front() : 1}, {0, shape.back()}).extent());
}

}  // namespace cubesim::design
