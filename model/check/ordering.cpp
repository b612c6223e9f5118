#include "model/check/ordering.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "model/isa/footprint.hpp"
#include "model/isa/listing.hpp"

namespace cubesim {
namespace {

constexpr Bytes unit_bytes = 512;

}  // namespace

void VectorClock::join(const VectorClock& other) {
    for (std::size_t member = 0; member < finished.size(); ++member) {
        std::ranges::transform(finished[member], other.finished[member], finished[member].begin(), std::ranges::max);
    }
    barriers = std::max(barriers, other.barriers);
}

GroupOrdering::GroupOrdering(const Soc& soc, std::span<const Region> regions, std::size_t members)
    : regions_(regions), cores_(members), cross_flags_(members) {
    for (CoreOrdering& core : cores_) core.full_units.resize(soc.l0c_bytes / unit_bytes);
}

const VectorClock& GroupOrdering::advance(std::size_t member, const Instruction& instruction) {
    CoreOrdering& core = cores_[member];
    const Pipe pipe = pipe_of(instruction);
    VectorClock& clock = core.pipes[pipe];
    clock.join(core.pipes[Pipe::scalar]);  // it is issued after everything that the scalar unit has waited for
    ++clock.finished.at(member)[pipe];

    if (const auto* barrier = std::get_if<Barrier>(&instruction); barrier != nullptr && !barrier->pipe) {
        for (const VectorClock& other : core.pipes) clock.join(other);
    }
    pass_flag(core, instruction, clock);
    pass_units(core, instruction, clock);
    pass_cross_flag(member, instruction, clock);
    return clock;
}

void GroupOrdering::pass_flag(CoreOrdering& core, const Instruction& instruction, VectorClock& clock) const {
    const auto find = [&](const Flag& flag) {
        return std::ranges::find_if(core.set_flags, [&](const auto& set) { return set.first.is(flag); });
    };
    if (const auto* set = std::get_if<SetFlag>(&instruction)) {
        if (find(*set) != core.set_flags.end()) refuse(instruction, "sets a flag that has not been awaited");
        core.set_flags.emplace_back(*set, clock);
    } else if (const auto* wait = std::get_if<WaitFlag>(&instruction)) {
        const auto found = find(*wait);
        if (found == core.set_flags.end()) refuse(instruction, "has no SET before it");
        clock.join(found->second);
        core.set_flags.erase(found);
    }
}

void GroupOrdering::pass_units(CoreOrdering& core, const Instruction& instruction, VectorClock& clock) const {
    const auto pass = [&](Bytes start, Bytes bytes, bool needs_full, bool leaves_full) {
        const auto first = core.full_units.begin() + start / unit_bytes;
        const auto last = first + bytes / unit_bytes;
        if (std::find(first, last, !needs_full) != last) refuse(instruction, "would wait for ever on its unit flag");
        std::fill(first, last, leaves_full);
        clock.join(core.last_hand_over);
        if (needs_full != leaves_full) core.last_hand_over = clock;
    };
    if (const auto* mmad = std::get_if<Mmad>(&instruction); mmad != nullptr && mmad->unit_flag != UnitFlag::off) {
        pass(mmad->c, sums_bytes(mmad->m, mmad->n), false, mmad->unit_flag == UnitFlag::hand_over);
    } else if (const auto* fixpipe = std::get_if<Fixpipe>(&instruction); fixpipe != nullptr && fixpipe->unit_flag) {
        pass(fixpipe->src, sums_bytes(fixpipe->m, fixpipe->n), true, false);
    }
}

void GroupOrdering::pass_cross_flag(std::size_t member, const Instruction& instruction, VectorClock& clock) {
    if (const auto* set = std::get_if<CrossSet>(&instruction)) {
        if (set->scope == Scope::chip) return arrivals_.push_back(clock);
        cross_flags_.set(member, set->id, clock);
    } else if (const auto* wait = std::get_if<CrossWait>(&instruction)) {
        if (wait->scope == Scope::group) return clock.join(*cross_flags_.take(member, wait->id));
        if (clock.barriers == std::ssize(arrivals_)) refuse(instruction, "has no XSET before it");
        clock.join(arrivals_[clock.barriers]);
        ++clock.barriers;
    }
}

void GroupOrdering::finish() const {
    for (const CoreOrdering& core : cores_) {
        if (!core.set_flags.empty()) refuse(core.set_flags.front().first, "is never awaited");
    }
}

void GroupOrdering::refuse(const Instruction& instruction, std::string_view fault) const {
    throw ProgramError("{} {}", describe(instruction, regions_), fault);
}

}  // namespace cubesim
