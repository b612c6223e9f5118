// Ascend C's GlobalTensor and LocalTensor in one: elements of a type, in a layout, in one of the chip's memories.
#pragma once

#include <algorithm>
#include <string>

#include "base/shape.hpp"
#include "kernels/toolkit/span.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"

namespace cubesim {

constexpr bool is_l0(Space space) { return space == Space::l0a || space == Space::l0b || space == Space::l0c; }

/// The size of a matrix, or of a vector, which is one row.
struct Extent {
    constexpr Extent(Elements count) : columns(count), rank(1) {}
    constexpr Extent(Elements rows, Elements columns) : rows(rows), columns(columns) {}
    constexpr bool operator==(const Extent& other) const { return rows == other.rows && columns == other.columns; }

    Elements rows = 1;
    Elements columns;
    std::uint8_t rank = 2;
};

struct TensorType {
    DType dtype;
    Extent extent;
    bool transposed = false;  ///< it is stored as (columns, rows)
};

/// A view owns nothing, and making one checks no bounds: the engine checks the instructions that come of it.
struct TensorView {
    Address origin;               ///< of the whole matrix
    Bytes end = 0;                ///< of its tensor or buffer, as an offset like that of `origin`
    const void* owner = nullptr;  ///< the core of a buffer; otherwise whatever a front end puts here
    Span stored_rows;
    Span stored_columns;
    Bytes pitch = 0;   ///< from one row to the next, which in NZ is the width of a strip
    Count height = 0;  ///< of NZ strips; 0 for plain rows
    DType dtype = DType::int8;
    std::uint8_t rank = 2;  ///< 3 is a stack of matrices
    bool transposed = false;
    bool spread = false;     ///< each row is one block, which the vector unit gives to any number of columns
    bool bypass_l2 = false;  ///< when it is loaded

    /// In a memory's usual layout. Global memory holds dense rows, and UB rows of whole blocks. L1 holds a matrix in
    /// NZ, and L0C in strips of 16 sums. L0A and L0B hold fractals, which cannot be sliced.
    [[gnu::always_inline]] static TensorView at(const Address& origin, const TensorType& type) {
        const auto [rows, columns, rank] = type.extent;
        TensorView view{.origin = origin,
                        .stored_rows = {0, type.transposed ? columns : rows},
                        .stored_columns = {0, type.transposed ? rows : columns},
                        .dtype = type.dtype,
                        .rank = rank,
                        .transposed = type.transposed};
        view.pitch = origin.space == Space::gm ? view.row_bytes() : round_up(view.row_bytes(), data_block_bytes);
        if (origin.space == Space::l0c || (origin.space == Space::l1 && rank == 2)) {
            view.height = round_up(view.stored_rows.size, fractal_rows);
            view.pitch = origin.space == Space::l0c ? fractal_rows * sum_bytes : data_block_bytes;
        }
        // A transposing load fills whole square tiles. Only L0B takes those of int4.
        const bool holds_operands = origin.space == Space::l0a || origin.space == Space::l0b;
        const Elements tile = type.dtype == DType::int4 && origin.space == Space::l0b ? fractal_depth(DType::int4)
                              : is_float(type.dtype)                                  ? fractal_rows
                                                                                      : int8_depth;
        view.end = origin.offset + (holds_operands ? round_up(rows, tile) * view.pitch : view.matrix_bytes());
        return view;
    }

    /// Matrices in global memory. `shape` is how they are stored.
    static TensorView global(const Address& origin, DType dtype, const MatrixShape& shape, Format format = Format::nd,
                             bool transposed = false) {
        TensorView view = at(origin, {dtype, {shape.rows, elements_in(shape.row_bytes, dtype)}});
        if (format == Format::nz) view = view.as_nz({shape.nz_height(), view.columns()}).first(view.extent());
        view.end = origin.offset + shape.bytes(format);
        view.transposed = transposed;
        return view;
    }

    Space space() const { return origin.space; }
    Elements rows() const { return transposed ? stored_columns.size : stored_rows.size; }
    Elements columns() const { return transposed ? stored_rows.size : stored_columns.size; }
    Extent extent() const { return rank == 1 ? Extent(columns()) : Extent(rows(), columns()); }
    bool is_nz() const { return height > 0; }
    bool is_dense() const { return !is_nz() && (stored_rows.size == 1 || pitch == row_bytes()); }
    Bytes row_bytes() const { return bytes_for(stored_columns.size, dtype); }
    /// From one block of a row to the next.
    Bytes block_pitch() const { return is_nz() ? height * pitch : data_block_bytes; }
    /// With its padding. L0A and L0B hold whole fractals.
    Bytes matrix_bytes() const {
        if (space() == Space::l0a)
            return round_up(rows(), fractal_rows) * round_up(bytes_for(columns(), dtype), data_block_bytes);
        if (space() == Space::l0b)
            return round_up(bytes_for(rows(), dtype), data_block_bytes) * round_up(columns(), fractal_rows);
        return is_nz() ? height * round_up(row_bytes(), pitch) : stored_rows.size * pitch;
    }
    /// Of its first element.
    [[gnu::always_inline]] Address start() const {
        const Bytes column = bytes_for(stored_columns.first, dtype);
        if (!is_nz()) return origin + (stored_rows.first * pitch + column);
        const Bytes in_strip = column & (pitch - 1);
        return origin + ((column - in_strip) * height + stored_rows.first * pitch + in_strip);
    }
    Shape shape() const;
    /// "int8 (128, 512) in L1"
    [[gnu::noinline]] std::string text() const;

    // Parts, which keep the layout. They count from this view's first element.
    TensorView slice(Span rows, Span columns) const {
        const Span down = transposed ? columns : rows;
        const Span across = transposed ? rows : columns;
        TensorView part = *this;
        part.stored_rows = {stored_rows.first + down.first, down.size};
        part.stored_columns = {stored_columns.first + across.first, across.size};
        return part;
    }
    TensorView rows(Span span) const { return slice(span, {0, columns()}); }
    TensorView columns(Span span) const { return slice({0, rows()}, span); }
    TensorView row(Elements index) const { return rows({index, 1}); }
    TensorView element(Elements index) const { return columns({index, 1}); }
    TensorView first(const Extent& extent) const { return slice({0, extent.rows}, {0, extent.columns}); }
    /// Of matrices like this one that follow one another.
    TensorView matrix(Count index) const {
        TensorView one = *this;
        one.origin.offset += index * matrix_bytes();
        one.end = one.origin.offset + matrix_bytes();
        one.rank = std::min<std::uint8_t>(rank, 2);
        return one;
    }

    // The same elements, read in another order.
    TensorView transpose() const { return with(&TensorView::transposed, !transposed); }
    TensorView broadcast() const { return with(&TensorView::spread, true); }
    /// One row, `times` times over.
    TensorView repeated(Count times) const { return as(dtype).with(&TensorView::pitch, Bytes{0}).rows({0, times}); }
    template <class Value>
    TensorView with(Value TensorView::* field, Value value) const {
        TensorView other = *this;
        other.*field = value;
        return other;
    }

    // Other elements over the same memory, from this view's first byte on.
    /// As many elements, at the same pitch.
    TensorView as(DType other_dtype) const {
        TensorView other = with(&TensorView::origin, start());
        other.stored_rows.first = other.stored_columns.first = 0;
        other.dtype = other_dtype;
        return other;
    }
    TensorView as_bytes() const { return as(DType::int8).first({rows(), row_bytes()}); }
    /// In the memory's usual layout.
    TensorView as(const TensorType& type) const {
        return at(start(), type).with(&TensorView::end, end).with(&TensorView::owner, owner);
    }
    /// Rows without gaps.
    TensorView reshape(const Extent& extent) const { return relaid(extent, bytes_for(extent.columns, dtype), 0); }
    /// Strips of just so many rows.
    TensorView as_nz(const Extent& extent) const { return relaid(extent, data_block_bytes, extent.rows); }

private:
    TensorView relaid(const Extent& extent, Bytes new_pitch, Count new_height) const {
        return {.origin = start(),
                .end = end,
                .owner = owner,
                .stored_rows = {0, extent.rows},
                .stored_columns = {0, extent.columns},
                .pitch = new_pitch,
                .height = new_height,
                .dtype = dtype,
                .rank = extent.rank};
    }
};

/// Throws ProgramError: "RULE, but the operands are A and B".
[[noreturn, gnu::noinline]] void refuse_operands(std::string_view rule, const TensorView& first,
                                                 const TensorView& second);

inline void require_operands(bool condition, std::string_view rule, const TensorView& first, const TensorView& second) {
    if (!condition) refuse_operands(rule, first, second);
}

}  // namespace cubesim
