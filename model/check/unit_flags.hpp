// What the unit flags of one cube core prove. Each says that the cube has written 512 bytes of L0C, or that the fixpipe
// has read them. It does not say that the rest of that instruction is done, and never that a store has landed.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/quantities.hpp"
#include "model/check/vector_clock.hpp"
#include "model/isa/address.hpp"

namespace cubesim {

class UnitFlags {
public:
    /// An MMAD waits for free units, and a FIXPIPE for full ones.
    struct Pass {
        Pipe pipe;
        Serial serial;
        Count line;
        Access sums;  ///< whole units, none of them twice
        bool hands_over;
    };

    explicit UnitFlags(Bytes l0c_bytes) : units_(l0c_bytes / unit_bytes) {}

    /// Adds to `clock` what the pipe knows once it has had all the units. Returns the part of that which holds for the
    /// instruction itself, as it starts on the first unit that it gets; or nothing, if it would wait for ever.
    std::optional<VectorClock> pass(const Pass& pass, VectorClock& clock);

    /// Whether unit flags have told `pipe` that instruction `serial` of `other` is done with these bytes of L0C.
    bool has_seen(Pipe pipe, Pipe other, Serial serial, Bytes first, Bytes end) const;

    /// The line of an MMAD whose units no FIXPIPE has taken.
    std::optional<Count> left_full() const;

private:
    static constexpr Bytes unit_bytes = 512;

    struct HandOver {
        VectorClock begun;  ///< what any of its units tells
        VectorClock ended;  ///< what all of them tell
        Count untaken;
    };
    template <class Value>
    struct PerSide {
        Value cube{};
        Value fixpipe{};

        Value& operator[](Pipe pipe) { return pipe == Pipe::cube ? cube : fixpipe; }
        const Value& operator[](Pipe pipe) const { return pipe == Pipe::cube ? cube : fixpipe; }
    };
    struct Unit {
        bool full = false;
        Count line = 0;
        std::shared_ptr<HandOver> hand_over;  ///< until the other side takes it
        PerSide<Serial> handed_over;
        PerSide<PerSide<Serial>> seen;  ///< `handed_over`, when each side last waited for this unit
    };

    static VectorClock take(std::span<Unit* const> units, Pipe pipe, VectorClock& clock);

    std::vector<Unit> units_;
    std::vector<Unit*> passing_;  ///< those of the last pass
};

}  // namespace cubesim
