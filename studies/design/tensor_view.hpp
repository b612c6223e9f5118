// A tensor, or a slice of one, in global memory or in a core's buffer.
#pragma once

#include "base/numbers/dtype.hpp"
#include "base/shape.hpp"
#include "kernels/toolkit/span.hpp"
#include "model/isa/program.hpp"

namespace cubesim::design {

constexpr bool is_l0(Space space) { return space == Space::l0a || space == Space::l0b || space == Space::l0c; }

/// Global memory and UB hold plain rows, L1 holds a matrix as NZ strips, and L0 holds fractals that cannot be sliced.
/// The methods throw ProgramError.
struct TensorView {
    const void* owner = nullptr;  ///< the program, or for a buffer its core
    Address origin;               ///< of the whole matrix
    Bytes extent = 0;             ///< that belongs to the tensor, from `origin` on
    DType dtype = DType::int8;
    std::size_t rank = 2;  ///< a vector is one row, and 3 is a stack of matrices
    Count matrices = 1;
    Span rows;  ///< as stored, whether or not the view is transposed
    Span columns;
    Bytes pitch = 0;   ///< of plain rows
    Count height = 0;  ///< of NZ strips; 0 for plain rows
    bool transposed = false;
    bool spread = false;  ///< each row is one block that serves any number of columns

    static TensorView of_region(const void* program, std::size_t index, const Region& region);
    /// The layout that the space gives such a tensor. `extent` is what it needs.
    static TensorView laid_out(const void* owner, Address origin, const Shape& shape, DType dtype);

    Space space() const { return origin.space; }
    Address start() const;
    Bytes row_bytes() const { return columns.size * size_of(dtype); }
    bool is_dense() const { return height == 0 && (rows.size == 1 || pitch == row_bytes()); }

    /// The rows and the columns as the user sees them.
    Span down() const { return transposed ? columns : rows; }
    Span across() const { return transposed ? rows : columns; }
    Shape shape() const;
    /// "int8 (128, 512) in L1"
    std::string text() const;

    TensorView matrix(Count index) const;
    /// Both count from this view's corner.
    TensorView slice(Span new_down, Span new_across) const;
    TensorView turned() const;
    /// Other elements over the same bytes, from the element at `offset` on.
    TensorView reinterpreted(const Shape& new_shape, DType new_dtype, Elements offset) const;
};

}  // namespace cubesim::design
