// The form in which copies and vector instructions are fused: the same work on each of several rows.
#pragma once

#include <array>
#include <optional>

#include "model/isa/instruction.hpp"

namespace cubesim {

/// A run of bytes for each row.
struct RowOperand {
    Address start;
    Bytes bytes = 0;  ///< 0 if there is no such operand
    Bytes pitch = 0;
    bool is_repeated = false;  ///< its bytes serve again and again, up to the row's length
    std::size_t global = 0;    ///< in global memory, which of the block's offsets it counts from

    bool is_global() const { return bytes > 0 && start.space == Space::gm; }
    bool is_dense() const { return bytes == 0 || (pitch == bytes && !is_repeated); }
};

/// Whether each lane's result depends on that lane of the sources alone. Null stands for a move.
inline bool is_lanewise(const VectorOp* op) {
    return op == nullptr || (op->form() != VectorForm::reduce && op->form() != VectorForm::spread);
}

struct RowOp {
    const VectorOp* vector = nullptr;  ///< says what to compute; without it, `a` is moved
    Count rows = 1;
    Elements lanes = 0;  ///< of a row; a move counts bytes
    RowOperand dst;
    RowOperand a;
    RowOperand b;

    /// Empty unless all of its lanes take part and each result is written once. `global` is as in RowOperand.
    static std::optional<RowOp> of(const Instruction& instruction, std::size_t global);

    std::array<RowOperand*, 3> operands() { return {&dst, &a, &b}; }
    std::array<const RowOperand*, 3> operands() const { return {&dst, &a, &b}; }
    std::array<const RowOperand*, 2> sources() const { return {&a, &b}; }
    Access access_of(const RowOperand& operand) const;

    /// With rows that follow one another in every operand as one row.
    RowOp flattened() const;
    /// The same work in so many rows, if it has them or is one row that can be cut so.
    std::optional<RowOp> in_rows(Count count) const;

    /// Whether the two differ only in where their operands start.
    bool is_like(const RowOp& other) const;
};

/// Whether they share a byte. In global memory that depends on offsets, so any two may.
bool may_overlap(const Access& one, const Access& other);

/// Whether a row of one can share bytes only with the same row of the other.
bool meet_row_by_row(const Access& one, const Access& other);

}  // namespace cubesim
