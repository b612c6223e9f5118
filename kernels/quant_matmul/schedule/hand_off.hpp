// How the mixed kernels pass raw sums from a cube core to its vector cores, through workspace in global memory.
#pragma once

#include <memory>

#include "kernels/quant_matmul/schedule/walk.hpp"
#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

struct Slot {
    Address start;
    Bytes pitch = 0;
};

/// Both sides of one protocol. The cube sets "full" on its fixpipe, and a vector core "free" on its MTE2.
class HandOff {
public:
    HandOff(Assembler& code, const KernelSetup& setup, Count core) : code_(code), setup_(setup), core_(core) {}
    virtual ~HandOff() = default;

    virtual Slot slot(const Block& block) const = 0;

    virtual void before_cube_block(const Block& block) = 0;
    virtual void after_cube_block(const Block& block) = 0;
    virtual void finish_cube(Count /*blocks*/) {}

    /// Lets the cube go on to this block, if that has to be said before the vector core's own preparations.
    virtual void before_vector_block(const Block& /*block*/) {}
    virtual void await_sums(const Block& block) = 0;
    virtual void after_vector_block(const Block& /*block*/) {}

protected:
    /// One of this core's slots, filled densely.
    Slot own_slot(Count index, const Block& block) const;

    Assembler& code_;
    const KernelSetup& setup_;
    Count core_;
};

std::unique_ptr<HandOff> make_hand_off(Assembler& code, const KernelSetup& setup, Count core);

Bytes hand_off_bytes(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim
