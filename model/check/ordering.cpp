#include "model/check/ordering.hpp"

#include <algorithm>

namespace cubesim {
namespace {

constexpr Bytes unit_bytes = 512;

}  // namespace

void GroupClock::join(const GroupClock& other) {
    for (std::size_t member = 0; member < size(); ++member) {
        for (const Pipe pipe : all_pipes) (*this)[member][pipe] = std::max((*this)[member][pipe], other[member][pipe]);
    }
}

void ChipClock::join(const ChipClock& other) {
    if (!other.groups) return;
    std::vector<GroupClock> joined = *other.groups;
    for (std::size_t group = 0; groups && group < joined.size(); ++group) joined[group].join((*groups)[group]);
    if (joined == *other.groups) {
        groups = other.groups;
    } else if (joined != *groups) {
        groups = std::make_shared<const std::vector<GroupClock>>(std::move(joined));
    }
}

GroupOrdering::GroupOrdering(const Soc& soc, const Launch& launch, Count group, ChipBarriers<ChipClock>& barriers)
    : groups_(launch.groups),
      group_(group),
      cores_(launch.members.size()),
      cross_flags_(cores_.size()),
      barriers_(barriers) {
    cores_.front().units.resize(soc.l0c_bytes / unit_bytes);
}

Serial GroupOrdering::issue(std::size_t member, Pipe pipe, const Instruction& instruction,
                            const CheckedStream& stream) {
    CoreOrdering& core = cores_[member];
    // The scalar unit finishes each of its instructions before the next, and issues after all that it has waited for.
    core.pipes[Pipe::scalar].own[member][Pipe::scalar] = core.issued[Pipe::scalar];
    core.pipes[pipe].join(core.pipes[Pipe::scalar]);
    if (instruction.assumed_after) core.pipes[pipe].join(drained(member, *instruction.assumed_after));
    const Serial serial = ++core.issued[pipe];
    const Step step{member, pipe, instruction, stream};
    std::visit(
        [&]<class Op>(const Op& op) {
            if constexpr (OnlyOrders<Op> || requires { op.unit_flag; }) order(op, step);
        },
        instruction);
    return serial;
}

VectorClock GroupOrdering::drained(std::size_t member, Pipe pipe) const {
    VectorClock clock = cores_[member].pipes[pipe];
    clock.own[member][pipe] = cores_[member].issued[pipe];
    return clock;
}

void GroupOrdering::order(const SetFlag& set, const Step& step) {
    std::vector<PendingFlag>& pending = cores_[step.member].set_flags;
    for (const PendingFlag& earlier : pending) {
        if (earlier.flag.is(set))
            step.refuse("sets a flag that has not been awaited" + line_note(earlier.line), earlier.line);
    }
    pending.push_back({set, step.instruction.line, drained(step.member, step.pipe)});
}

void GroupOrdering::order(const WaitFlag& wait, const Step& step) {
    std::vector<PendingFlag>& pending = cores_[step.member].set_flags;
    const auto found = std::ranges::find_if(pending, [&](const PendingFlag& set) { return set.flag.is(wait); });
    if (found == pending.end()) step.refuse("has no SET before it");
    clock_of(step).join(found->clock);
    pending.erase(found);
}

void GroupOrdering::order(const Barrier& barrier, const Step& step) {
    for (const Pipe pipe : all_pipes) {
        if (barrier.pipe.value_or(pipe) == pipe) clock_of(step).join(drained(step.member, pipe));
    }
}

void GroupOrdering::order(const CrossSet& set, const Step& step) {
    const VectorClock clock = drained(step.member, step.pipe);
    if (set.scope == Scope::group) {
        cross_flags_.set(step.member, set.id, clock);
        return;
    }
    std::vector<GroupClock> known = clock.others.groups ? *clock.others.groups : std::vector<GroupClock>(groups_);
    known[group_].join(clock.own);
    barriers_.arrive(group_, step.member, set.id, {std::make_shared<const std::vector<GroupClock>>(std::move(known))});
}

void GroupOrdering::order(const CrossWait& wait, const Step& step) {
    if (wait.scope == Scope::group) return clock_of(step).join(cross_flags_.take(step.member, wait.id).value());
    const ChipClock known = barriers_.pass(group_, step.member, wait.id).value();
    clock_of(step).join({(*known.groups)[group_], known});
}

void GroupOrdering::order(const Mmad& mmad, const Step& step) {
    if (mmad.unit_flag == UnitFlag::off) return;
    pass_units(mmad.c, sums_bytes(mmad.m, mmad.n), false, mmad.unit_flag == UnitFlag::hand_over, step);
}

void GroupOrdering::order(const Fixpipe& fixpipe, const Step& step) {
    if (fixpipe.unit_flag) pass_units(fixpipe.src, sums_bytes(fixpipe.m, fixpipe.n), true, false, step);
}

void GroupOrdering::pass_units(Bytes start, Bytes bytes, bool needs_full, bool leaves_full, const Step& step) {
    const std::span units = std::span(cores_[step.member].units).subspan(start / unit_bytes, bytes / unit_bytes);
    const VectorClock* joined = nullptr;
    for (const Unit& unit : units) {
        if (unit.full != needs_full) step.refuse("would wait for ever on its unit flag");
        if (unit.handed_over && unit.handed_over.get() != joined) clock_of(step).join(*unit.handed_over);
        joined = unit.handed_over.get();
    }
    if (needs_full == leaves_full) return;
    std::ranges::fill(units, Unit{leaves_full, std::make_shared<const VectorClock>(drained(step.member, step.pipe))});
}

void GroupOrdering::finish(std::size_t member, const CheckedStream& stream) const {
    if (cores_[member].set_flags.empty()) return;
    const PendingFlag& pending = cores_[member].set_flags.front();
    Instruction set = pending.flag;
    set.line = pending.line;
    Step{member, pending.flag.from, set, stream}.refuse("is never awaited");
}

void GroupOrdering::Step::refuse(std::string_view fault, Count other_line) const {
    throw stream.fault(instruction, fmt::format("{} {}", stream.text_of(instruction), fault), other_line);
}

}  // namespace cubesim
