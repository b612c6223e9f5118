// What flags and barriers prove about the order of instructions, as vector clocks over the pipes of a launch.
//
// A pipe starts its next instruction while the last one's results are still on their way. So an instruction is known to
// have finished, even on its own pipe, only after a barrier or through a chain of flags.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "model/isa/checked_program.hpp"
#include "model/isa/cross_flags.hpp"

namespace cubesim {

constexpr std::size_t most_group_members = 3;

/// An instruction's number on its pipe, from 1.
using Serial = std::int32_t;

/// How many instructions of each pipe of a group are known to have finished.
struct GroupClock : std::array<PerPipe<Serial>, most_group_members> {
    void join(const GroupClock& other);
};

/// The same for every group of a launch. Only chip barriers tell of other groups, so clocks share these.
struct ChipClock {
    std::shared_ptr<const std::vector<GroupClock>> groups;  ///< null if nothing is known

    void join(const ChipClock& other);
};

struct VectorClock {
    GroupClock own{};
    ChipClock others;

    void join(const VectorClock& other) {
        own.join(other.own);
        if (others.groups != other.others.groups) others.join(other.others);
    }
};

class GroupOrdering {
public:
    GroupOrdering(const Soc& soc, const Launch& launch, Count group, ChipBarriers<ChipClock>& barriers);

    /// Takes a core's next instruction, which runs on `pipe`, and returns its serial. Throws ProgramError.
    Serial issue(std::size_t member, Pipe pipe, const Instruction& instruction, const CheckedStream& stream);

    /// What has finished when the last instruction issued to this pipe starts.
    const VectorClock& clock(std::size_t member, Pipe pipe) const { return cores_[member].pipes[pipe]; }

    /// Throws ProgramError if a flag is left set, which would upset the next kernel.
    void finish(std::size_t member, const CheckedStream& stream) const;

private:
    struct PendingFlag {
        SetFlag flag;
        Count line;
        VectorClock clock;
    };
    /// 512 bytes of L0C under the unit flag.
    struct Unit {
        bool full = false;
        std::shared_ptr<const VectorClock> handed_over;  ///< by the cube if it is full, and otherwise by the fixpipe
    };
    struct CoreOrdering {
        PerPipe<VectorClock> pipes{};
        PerPipe<Serial> issued{};
        std::vector<PendingFlag> set_flags;
        std::vector<Unit> units;
    };
    /// The instruction that is being issued.
    struct Step {
        std::size_t member;
        Pipe pipe;
        const Instruction& instruction;
        const CheckedStream& stream;

        [[noreturn]] void refuse(std::string_view fault, Count other_line = 0) const;
    };

    /// What has finished once everything issued to the pipe has.
    VectorClock drained(std::size_t member, Pipe pipe) const;
    VectorClock& clock_of(const Step& step) { return cores_[step.member].pipes[step.pipe]; }

    void order(const SetFlag& set, const Step& step);
    void order(const WaitFlag& wait, const Step& step);
    void order(const Barrier& barrier, const Step& step);
    void order(const CrossSet& set, const Step& step);
    void order(const CrossWait& wait, const Step& step);
    void order(const Mmad& mmad, const Step& step);
    void order(const Fixpipe& fixpipe, const Step& step);
    void pass_units(Bytes start, Bytes bytes, bool needs_full, bool leaves_full, const Step& step);

    Count groups_;
    Count group_;
    std::vector<CoreOrdering> cores_;
    CrossFlags<VectorClock> cross_flags_;
    ChipBarriers<ChipClock>& barriers_;
};

}  // namespace cubesim
