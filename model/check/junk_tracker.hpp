// Follows unwritten bytes. It runs a program on shadow memory, where a byte is 0 if it holds data and 0xFF if junk.
// Moves need no rules of their own: the real units carry the shadow bytes. Arithmetic spreads junk to its results.
#pragma once

#include "model/units/core_state.hpp"

namespace cubesim {

class ShadowMemory {
public:
    /// Inputs hold data, except for the padding of NZ; everything else starts as junk.
    ShadowMemory(const Soc& soc, std::span<const Region> regions);

    ChipState& chip() { return chip_; }

    /// Throws ProgramError if any output byte is unwritten or depends on junk.
    void check_outputs() const;

private:
    std::span<const Region> regions_;
    std::vector<ByteBuffer> bytes_;
    ChipState chip_;
};

class JunkTracker {
public:
    JunkTracker(ShadowMemory& memory, CoreKind kind);

    void follow(const Instruction& instruction);

private:
    CoreState shadow_;
};

}  // namespace cubesim
