// What a group's flags prove about the order of its instructions, as vector clocks over its pipes.
#pragma once

#include <optional>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/cross_flags.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

constexpr std::size_t most_group_members = 3;

/// How many instructions of each pipe of a group are known to have finished, and how many chip barriers.
struct VectorClock {
    std::array<PerPipe<Count>, most_group_members> finished{};
    Count barriers = 0;

    void join(const VectorClock& other);
};

class GroupOrdering {
public:
    GroupOrdering(const Soc& soc, std::span<const Region> regions, std::size_t members);

    /// Takes a core's next instruction, and returns what has finished when that one has. Throws ProgramError.
    const VectorClock& advance(std::size_t member, const Instruction& instruction);

    /// Throws ProgramError if a flag is left set, which would upset the next kernel.
    void finish() const;

    /// What the group had finished when it arrived at each chip barrier.
    const std::vector<VectorClock>& arrivals() const { return arrivals_; }

private:
    struct CoreOrdering {
        PerPipe<VectorClock> pipes{};
        std::vector<std::pair<SetFlag, VectorClock>> set_flags;
        std::vector<bool> full_units;
        VectorClock last_hand_over;  ///< of L0C under the unit flag, in either direction
    };

    void pass_flag(CoreOrdering& core, const Instruction& instruction, VectorClock& clock) const;
    void pass_units(CoreOrdering& core, const Instruction& instruction, VectorClock& clock) const;
    void pass_cross_flag(std::size_t member, const Instruction& instruction, VectorClock& clock);
    [[noreturn]] void refuse(const Instruction& instruction, std::string_view fault) const;

    std::span<const Region> regions_;
    std::vector<CoreOrdering> cores_;
    CrossFlags<VectorClock> cross_flags_;
    std::vector<VectorClock> arrivals_;
};

}  // namespace cubesim
