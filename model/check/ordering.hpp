// What flags and barriers prove about the order of instructions, as vector clocks over the pipes of a launch.
//
// A pipe starts its next instruction while the last one's results are still on their way. So an instruction is known to
// have finished, even on its own pipe, only after a barrier or through a chain of flags.
#pragma once

#include <optional>
#include <vector>

#include "model/check/cross_counters.hpp"
#include "model/check/unit_flags.hpp"
#include "model/isa/checked_program.hpp"

namespace cubesim {

class GroupOrdering {
public:
    GroupOrdering(const Soc& soc, const Launch& launch, Count group, CrossCounters& counters);

    /// Takes it as given that the next instruction of `pipe` follows the earlier work of `earlier`.
    void assume(std::size_t member, Pipe pipe, Pipe earlier) {
        cores_[member].pipes[pipe].join(drained(member, earlier));
    }

    /// Takes a core's next instruction, which runs on `pipe`, and returns its serial. Throws ProgramError.
    Serial issue(std::size_t member, Pipe pipe, const Instruction& instruction, const CheckedStream& stream);

    /// What has finished when the instruction that was issued last starts.
    const VectorClock& clock(std::size_t member, Pipe pipe) const {
        return at_first_unit_ ? *at_first_unit_ : cores_[member].pipes[pipe];
    }
    const UnitFlags& unit_flags() const { return unit_flags_; }

    /// Throws ProgramError if a flag between pipes is left set, which would upset the next kernel.
    void finish(std::size_t member, const CheckedStream& stream) const;

private:
    struct PendingFlag {
        SetFlag flag;
        Count line;
        VectorClock clock;
    };
    struct CoreOrdering {
        PerPipe<VectorClock> pipes{};
        PerPipe<Serial> issued{};
        std::vector<PendingFlag> set_flags;
    };
    /// The instruction that is being issued.
    struct Issued {
        std::size_t member;
        Pipe pipe;
        Serial serial;
        const Instruction& instruction;
        const CheckedStream& stream;

        [[noreturn]] void refuse(std::string_view fault, Count other_line = 0) const;
    };

    /// What has finished once everything issued to the pipe has.
    VectorClock drained(std::size_t member, Pipe pipe) const;
    VectorClock& clock_of(const Issued& step) { return cores_[step.member].pipes[step.pipe]; }

    void order(const SetFlag& set, const Issued& step);
    void order(const WaitFlag& wait, const Issued& step);
    void order(const Barrier& barrier, const Issued& step);
    void order(const CrossSet& set, const Issued& step);
    void order(const CrossWait& wait, const Issued& step);
    void order(const Mmad& mmad, const Issued& step);
    void order(const Fixpipe& fixpipe, const Issued& step);
    void pass_units(const Access& sums, UnitFlag flag, const Issued& step);

    std::size_t first_core_;
    std::vector<CoreOrdering> cores_;
    CrossCounters& counters_;
    UnitFlags unit_flags_;
    std::optional<VectorClock> at_first_unit_;  ///< if the last instruction has a unit flag
};

}  // namespace cubesim
