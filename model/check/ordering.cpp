#include "model/check/ordering.hpp"

#include <algorithm>

namespace cubesim {

GroupOrdering::GroupOrdering(const Soc& soc, const Launch& launch, Count group, CrossCounters& counters)
    : first_core_(group * launch.members.size()),
      cores_(launch.members.size()),
      counters_(counters),
      unit_flags_(launch.members.front() == CoreKind::cube ? soc.l0c_bytes : 0) {}

Serial GroupOrdering::issue(std::size_t member, Pipe pipe, const Instruction& instruction,
                            const CheckedStream& stream) {
    CoreOrdering& core = cores_[member];
    // The scalar unit finishes each of its instructions before the next, and issues after all that it has waited for.
    core.pipes[Pipe::scalar].own.finished[member][Pipe::scalar] = core.issued[Pipe::scalar];
    core.pipes[pipe].join(core.pipes[Pipe::scalar]);
    at_first_unit_.reset();
    const Serial serial = ++core.issued[pipe];
    const Issued step{member, pipe, serial, instruction, stream};
    std::visit(
        [&]<class Op>(const Op& op) {
            if constexpr (OnlyOrders<Op> || requires { op.unit_flag; }) order(op, step);
        },
        instruction);
    return serial;
}

VectorClock GroupOrdering::drained(std::size_t member, Pipe pipe) const {
    VectorClock clock = cores_[member].pipes[pipe];
    clock.own.finished[member][pipe] = cores_[member].issued[pipe];
    return clock;
}

void GroupOrdering::order(const SetFlag& set, const Issued& step) {
    std::vector<PendingFlag>& pending = cores_[step.member].set_flags;
    for (const PendingFlag& earlier : pending) {
        if (earlier.flag.is(set))
            step.refuse("sets a flag that has not been awaited" + line_note(earlier.line), earlier.line);
    }
    pending.push_back({set, step.instruction.line, drained(step.member, step.pipe)});
}

void GroupOrdering::order(const WaitFlag& wait, const Issued& step) {
    std::vector<PendingFlag>& pending = cores_[step.member].set_flags;
    const auto found = std::ranges::find_if(pending, [&](const PendingFlag& set) { return set.flag.is(wait); });
    if (found == pending.end()) step.refuse("has no SET before it");
    clock_of(step).join(found->clock);
    pending.erase(found);
}

void GroupOrdering::order(const Barrier& barrier, const Issued& step) {
    for (const Pipe pipe : all_pipes) {
        if (barrier.pipe.value_or(pipe) == pipe) clock_of(step).join(drained(step.member, pipe));
    }
}

void GroupOrdering::order(const CrossSet& set, const Issued& step) {
    counters_.set(first_core_ + step.member, set, step.instruction.line, drained(step.member, step.pipe));
}

void GroupOrdering::order(const CrossWait& wait, const Issued& step) {
    clock_of(step).join(counters_.wait(first_core_ + step.member, wait, step.instruction.line, step.serial));
}

void GroupOrdering::order(const Mmad& mmad, const Issued& step) {
    pass_units(sums_access("c", Use::write, mmad.c, mmad.m, mmad.n), mmad.unit_flag, step);
}

void GroupOrdering::order(const Fixpipe& fixpipe, const Issued& step) {
    pass_units(source_of(fixpipe), fixpipe.unit_flag, step);
}

void GroupOrdering::pass_units(const Access& sums, UnitFlag flag, const Issued& step) {
    if (flag == UnitFlag::off) return;
    at_first_unit_ = unit_flags_.pass(
        {step.pipe, step.serial, step.instruction.line, sums, flag == UnitFlag::hand_over}, clock_of(step));
    if (!at_first_unit_) step.refuse("would wait for ever on its unit flag");
}

void GroupOrdering::finish(std::size_t member, const CheckedStream& stream) const {
    if (cores_[member].set_flags.empty()) return;
    const PendingFlag& pending = cores_[member].set_flags.front();
    Instruction set = pending.flag;
    set.line = pending.line;
    Issued{member, pending.flag.from, 0, set, stream}.refuse("is never awaited");
}

void GroupOrdering::Issued::refuse(std::string_view fault, Count other_line) const {
    throw stream.fault(instruction, fmt::format("{} {}", stream.text_of(instruction), fault), other_line);
}

}  // namespace cubesim
