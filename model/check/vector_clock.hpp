// What is known to have finished at some point of a launch, whatever its timing.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "model/isa/pipe.hpp"

namespace cubesim {

constexpr std::size_t max_group_members = 3;

/// An instruction's number on its pipe, from 1.
using Serial = std::int32_t;

// Of two clocks, join() keeps what either knows, and meet() what both do.

struct GroupClock {
    std::array<PerPipe<Serial>, max_group_members> finished{};
    Serial fixpipe_reads = 0;  ///< so many have read their operands; a unit flag tells no more than that

    void join(const GroupClock& other);
    void meet(const GroupClock& other);
    bool operator==(const GroupClock&) const = default;
};

/// The same for every group of a launch. Only chip barriers tell of other groups, so clocks share these.
struct ChipClock {
    std::shared_ptr<const std::vector<GroupClock>> groups;  ///< null if nothing is known

    void join(const ChipClock& other);
    void meet(const ChipClock& other);
};

struct VectorClock {
    GroupClock own;
    ChipClock others;

    void join(const VectorClock& other) {
        own.join(other.own);
        if (others.groups != other.others.groups) others.join(other.others);
    }
    void meet(const VectorClock& other) {
        own.meet(other.own);
        if (others.groups != other.others.groups) others.meet(other.others);
    }
    /// Whether it knows all that `other` does.
    bool includes(const VectorClock& other) const;
};

}  // namespace cubesim
