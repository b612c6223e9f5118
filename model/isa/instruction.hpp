// The instruction set. Each instruction is a struct in instructions/ with its fields, mnemonic, pipe, footprint, limits
// and text. One that lacks any of these does not compile, nor does one without an effect in units/ or a cost in sim/.
#pragma once

#include <variant>

#include "model/isa/instructions/cube.hpp"
#include "model/isa/instructions/l1_loads.hpp"
#include "model/isa/instructions/scalar.hpp"
#include "model/isa/instructions/synchronisation.hpp"
#include "model/isa/instructions/transfers.hpp"
#include "model/isa/instructions/vector.hpp"

namespace cubesim {

using Operation = std::variant<Copy, Nd2Nz, Fill, Load2d, Load3d, LoadTable, Mmad, Fixpipe, BiasToL0c, L0cToUb,
                               VectorOp, Gather, GatherAt, ScalarLoad, ScalarStore, ScalarFlush, ScalarOp, ScalarWork,
                               SetFlag, WaitFlag, Barrier, CrossSet, CrossWait>;

struct Instruction : Operation {
    using Operation::Operation;

    Count line = 0;  ///< in the text or the builder's source that it came from; 0 if a kernel generated it

    /// It relies on this pipe's earlier work without a flag. model/check/assumptions.hpp says where that is trusted.
    std::optional<Pipe> assumed_after;

    bool inserted = false;  ///< a flag or barrier that the compiler adds, and that the source does not show

    bool operator==(const Instruction&) const = default;

    /// All that follows the mnemonic.
    void syntax(Syntax& text) {
        std::visit([&](auto& op) { op.syntax(text); }, *this);
        Pipe pipe = assumed_after.value_or(Pipe::scalar);
        if (text.optional(assumed_after.has_value(), " (assumed after {})", {Syntax::pipe(pipe)})) assumed_after = pipe;
        text.flag(", inserted", inserted);
    }
};

template <class Op>
    requires requires(const Op& op) { op.runs_on(); }
constexpr Pipe pipe_of(const Op& op) {
    return op.runs_on();
}

constexpr Pipe pipe_of(const Instruction& instruction) {
    return std::visit([](const auto& op) { return op.runs_on(); }, instruction);
}

constexpr std::string_view mnemonic_of(const Instruction& instruction) {
    return std::visit([](const auto& op) { return op.mnemonic(); }, instruction);
}

/// Calls visit(Access) for each operand of `op`, those read first.
template <class Op, class Visit>
constexpr void for_each_access(const Op& op, Visit&& visit) {
    if constexpr (std::is_same_v<Op, Instruction>) {
        std::visit([&](const auto& each) { for_each_access(each, visit); }, op);
    } else if constexpr (!OnlyOrders<Op>) {
        op.accesses(visit);
    }
}

}  // namespace cubesim
