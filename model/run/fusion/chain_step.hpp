// What a chain does to a few of its rows at a time.
#pragma once

#include <variant>
#include <vector>

#include "model/host/float_pass.hpp"
#include "model/run/fusion/row_op.hpp"
#include "model/run/input_layouts.hpp"

namespace cubesim {

/// An operand, which may have been moved to the chain's scratch memory. There it starts `start` bytes in for each of
/// the rows that are taken at a time.
struct Place : RowOperand {
    bool is_scratch = false;

    bool is_in_ub() const { return bytes > 0 && !is_scratch && start.space == Space::ub; }
};

/// One operation, or a move.
struct PlainStep {
    const VectorOp* vector = nullptr;
    Place a;
    Place b;
};

/// Several operations, as a FloatPass.
struct PassStep {
    struct Term {
        FloatOperation operation;
        Place operand;
        const VectorOp* with_scalar = nullptr;  ///< whose scalar stands in for the operand
        bool is_bfloat16 = false;
    };

    DType from = DType::float32;
    Place source;
    std::vector<Term> terms;
    DType to = DType::float32;
};

struct ChainStep {
    Elements lanes = 0;
    Place dst;
    std::variant<PlainStep, PassStep> work;
};

/// The rows that are under way, and where their places are in the host's memory.
struct Strip {
    CoreState& core;
    InputLayouts& inputs;
    std::span<const Bytes> offsets;  ///< the block's in global memory
    std::byte* scratch = nullptr;
    Count max_rows = 0;
    Count top = 0;
    Count rows = 0;

    void run(const ChainStep& step) const;
    std::byte* at(const Place& place) const;
};

}  // namespace cubesim
