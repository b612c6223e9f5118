// What the counters between the cores of a launch prove, under any timing.
//
// A core has one counter for each id. XSETs of any scope and from any pipe add to it in whatever order they fire,
// so the n-th XWAIT proves only what any n of them would.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/error.hpp"
#include "model/check/assumptions.hpp"
#include "model/check/vector_clock.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// The check meets an XWAIT before it has seen every XSET that could release it. Where it then took too much for
/// proved, it runs again with these limits, by core, id and turn.
using WaitLimits = std::map<std::tuple<std::size_t, Count, std::size_t>, VectorClock>;

/// Cores are numbered group by group. Each method can throw ProgramError.
class CrossCounters {
public:
    CrossCounters(const Launch& launch, WaitLimits& limits);

    /// `clock` is what has finished when it fires.
    void set(std::size_t core, const CrossSet& set, Count line, const VectorClock& clock);
    /// What has finished when it passes. The XSETs of its own scope must have been given.
    VectorClock wait(std::size_t core, const CrossWait& wait, Count line, Serial serial);

    /// Refuses a counter that can overflow, and notes one that is left set. If an XWAIT proves less than wait() said,
    /// it lowers the limits and returns the error to throw should the caller not run again.
    std::optional<ProgramError> finish(Assumptions& assumptions);

private:
    /// One core's XSETs of one id and scope.
    struct Sender {
        std::vector<std::pair<CrossSet, Count>> sets;  ///< with their lines
        std::vector<VectorClock> proved;               ///< by any one of them, by any two, and so on
    };
    struct Wait {
        CrossWait wait;
        Count line;
        Serial serial;
        std::size_t of_group;  ///< the XWAITs of each scope, up to this one
        std::size_t of_chip;
        VectorClock proved;
    };
    struct Counter {
        Sender to_group;
        Sender to_chip;  ///< or to the pair, if that is what its barriers join
        std::vector<Wait> waits;
        std::optional<Scope> barrier;

        std::size_t waits_of(Scope scope) const;
    };

    std::size_t members() const { return launch_.members.size(); }
    CoreKind kind_of(std::size_t core) const { return launch_.members[core % members()]; }
    /// The cores on the other side of its group.
    std::vector<std::size_t> partners_of(std::size_t core) const;
    bool joins_pair(std::size_t core, Count id) const { return counters_[core][id].barrier == Scope::pair; }
    void use_barrier(std::size_t core, const Instruction& instruction, Count line, Count id, Scope scope);
    std::vector<ChipClock>& rounds_of(std::size_t core, Count id);

    /// How often a scope adds to the counter, and what its first `count` additions prove.
    std::size_t additions(std::size_t core, Count id, Scope scope) const;
    VectorClock proved_by(std::size_t core, Count id, Scope scope, std::size_t count);
    ChipClock round(CoreKind kind, Count id, std::size_t index) const;
    VectorClock proved_at(std::size_t core, const Wait& wait);

    void require_room(std::size_t core, Count id, std::size_t partner);
    void note_unawaited(std::size_t core, Count id, Assumptions& assumptions) const;
    ProgramError fault(std::size_t core, const Instruction& instruction, Count line, std::string_view words) const;
    [[noreturn]] void refuse(std::size_t core, const Sender& sender, std::size_t index, std::string_view words) const;

    const Launch& launch_;
    WaitLimits& limits_;
    std::vector<std::array<Counter, cross_flag_count>> counters_;
    /// What each round of a barrier proves, among cube cores and among vector cores, as far as that has been asked.
    std::array<std::array<std::vector<ChipClock>, cross_flag_count>, 2> rounds_;
};

}  // namespace cubesim
