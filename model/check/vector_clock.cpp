#include "model/check/vector_clock.hpp"

#include <algorithm>

namespace cubesim {
namespace {

void combine_serials(GroupClock& clock, const GroupClock& other, const auto& pick) {
    for (std::size_t member = 0; member < max_group_members; ++member) {
        for (const Pipe pipe : all_pipes)
            clock.finished[member][pipe] = pick(clock.finished[member][pipe], other.finished[member][pipe]);
    }
    clock.fixpipe_reads = pick(clock.fixpipe_reads, other.fixpipe_reads);
}

/// The result shares the storage of whichever of the two it equals.
void combine_groups(ChipClock& clock, const ChipClock& other, void (GroupClock::*combine)(const GroupClock&)) {
    std::vector<GroupClock> combined = *clock.groups;
    for (std::size_t group = 0; group < combined.size(); ++group) (combined[group].*combine)((*other.groups)[group]);
    if (combined == *other.groups) {
        clock = other;
    } else if (combined != *clock.groups) {
        clock.groups = std::make_shared<const std::vector<GroupClock>>(std::move(combined));
    }
}

}  // namespace

void GroupClock::join(const GroupClock& other) { combine_serials(*this, other, std::ranges::max); }
void GroupClock::meet(const GroupClock& other) { combine_serials(*this, other, std::ranges::min); }

void ChipClock::join(const ChipClock& other) {
    if (groups && other.groups) return combine_groups(*this, other, &GroupClock::join);
    if (!groups) groups = other.groups;
}

void ChipClock::meet(const ChipClock& other) {
    if (groups && other.groups) return combine_groups(*this, other, &GroupClock::meet);
    groups = nullptr;
}

bool VectorClock::includes(const VectorClock& other) const {
    VectorClock common = *this;
    common.meet(other);
    return common.own == other.own && common.others.groups == other.others.groups;
}

}  // namespace cubesim
