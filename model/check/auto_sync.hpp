// The flags and barriers that the vendor's compiler adds to a vector core's code. It orders the vector pipe with
// itself, and the scalar unit with V, MTE2 and MTE3. It adds nothing between those three, or between two transfers.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/check/access_history.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

/// Follows one core.
class AutoSync {
public:
    /// Takes each legal instruction in turn, and returns what has to go before it: only what nothing orders yet. The
    /// result lasts until the next call.
    std::span<const Instruction> before(const Instruction& next);
    /// The line of a scalar store to UB for which that result has a flag.
    std::optional<Count> awaited_store() const { return awaited_store_; }

private:
    /// How many instructions of each pipe are known to have finished.
    using Clock = PerPipe<Serial>;
    struct PendingFlag {
        Flag flag;
        Clock clock;
    };

    PerPipe<bool> unordered_before(const Instruction& next);
    void insert(Pipe from, Pipe to, Count line);
    void follow(const Instruction& instruction);
    Clock drained(Pipe pipe) const;
    void learn(Pipe pipe, const Clock& clock);

    PerPipe<Clock> known_{};
    Clock issued_{};
    std::vector<PendingFlag> set_flags_;
    AccessHistory ub_;
    std::map<std::size_t, AccessHistory> regions_;
    std::vector<Instruction> inserted_;
    std::optional<Count> awaited_store_;
};

}  // namespace cubesim
