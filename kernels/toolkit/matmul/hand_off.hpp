// How a cube core passes raw sums to its vector cores, through workspace in global memory.
#pragma once

#include <memory>

#include "kernels/toolkit/assembler.hpp"
#include "kernels/toolkit/matmul/block.hpp"

namespace cubesim {

struct Slot {
    Address start;
    Bytes pitch = 0;
};

/// One core's part of the workspace.
struct Slots {
    Address first;
    Bytes step = 0;  ///< from one slot to the next

    /// Filled densely.
    Slot at(Count index, const Block& block) const { return {first + index * step, block.n.size * sum_bytes}; }
};

/// Both sides of one protocol; each core of a group has its own object. The cube sets "full" on its fixpipe.
class HandOff {
public:
    explicit HandOff(Assembler& code) : code_(code) {}
    virtual ~HandOff() = default;

    virtual Slot slot(const Block& block) const = 0;

    virtual void start_cube() {}
    /// Before the block's first load.
    virtual void before_cube_block(const Block& /*block*/) {}
    /// The FIXPIPE of the sums at `sums` in L0C to the block's slot.
    void write_sums(const Block& block, Bytes sums, bool unit_flag = false);
    virtual void after_cube_block(const Block& block) = 0;
    virtual void finish_cube(Count /*blocks*/) {}

    virtual void start_vector() {}
    /// Lets the cube go on to this block, if that has to be said before the vector core's own preparations.
    virtual void before_vector_block(const Block& /*block*/) {}
    virtual void await_sums(const Block& block) = 0;
    virtual void after_vector_block(const Block& /*block*/) {}
    virtual void finish_vector() {}

protected:
    Assembler& code_;
};

/// Blocks alternate between two slots, each with its own pair of flags.
std::unique_ptr<HandOff> make_two_slots(Assembler& code, const Slots& slots);

/// A slot for each pass of a row, where a pass is one block. The cube runs ahead by as many as a counter can hold.
std::unique_ptr<HandOff> make_row_of_slots(Assembler& code, const Slots& slots);

/// A slot for each block of a pass. The vector core asks for each pass by a message, which the cube polls for.
std::unique_ptr<HandOff> make_mailbox(Assembler& code, const Slots& slots);

/// The workspace is the whole matrix of sums, `columns` wide, so nothing is ever handed back.
std::unique_ptr<HandOff> make_whole_pass(Assembler& code, const Address& matrix, Elements columns);

}  // namespace cubesim
