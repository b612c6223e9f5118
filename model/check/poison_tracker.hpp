// Follows unwritten bytes. It runs a program on shadow memory, which holds a Taint in place of each byte.
#pragma once

#include <optional>
#include <vector>

#include "model/check/hazard_check.hpp"
#include "model/check/shadow_buffer.hpp"
#include "model/units/core_state.hpp"

namespace cubesim {

/// The shadow of global memory.
class ShadowMemory {
public:
    /// Inputs and allocations hold data, except for the padding of NZ; everything else starts as poison.
    ShadowMemory(const Soc& soc, std::span<const Region> regions);

    ChipState& chip() { return chip_; }
    ShadowBuffer& buffer(std::size_t region) { return buffers_[region]; }

    /// The taint for poison that an instruction on this line is the first to read.
    Taint taint_for(Count line);

    /// Throws ProgramError if any output byte is unwritten or depends on poison.
    void check_outputs();

    void mark_uninitialized(std::span<const PoisonRun> runs);
    std::vector<PoisonRun> poison_in_allocations();

private:
    std::span<const Region> regions_;
    std::vector<ByteBuffer> bytes_;
    std::vector<ShadowBuffer> buffers_;
    std::vector<Count> source_lines_;  ///< by taint, from 1
    ChipState chip_;
};

/// The shadow of one core.
class PoisonTracker {
public:
    PoisonTracker(ShadowMemory& memory, CoreKind kind);

    void follow(const Instruction& instruction);

private:
    template <class Op>
    void follow_operation(const Op& op, Count line);
    ShadowBuffer& buffer_of(const Access& access);

    ShadowMemory& memory_;
    CoreState shadow_;
    std::array<std::optional<ShadowBuffer>, local_space_count> buffers_;
};

}  // namespace cubesim
