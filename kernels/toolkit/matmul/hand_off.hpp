// How a cube core passes raw sums to its vector cores, through workspace in global memory.
#pragma once

#include <memory>

#include "kernels/toolkit/api/queue.hpp"
#include "kernels/toolkit/matmul/block.hpp"

namespace cubesim {

/// One core's part of the workspace.
struct Slots {
    Address first;
    Bytes step = 0;  ///< from one slot to the next

    /// Filled densely.
    TensorView at(Count index, const OutputBlock& block) const {
        return TensorView::at(first + index * step, {DType::int32, {block.m.size, block.n.size}});
    }
};

/// Both sides of one protocol; each core of a group has its own object. The cube sets "full" on its fixpipe.
class HandOff {
public:
    explicit HandOff(AiCore& core) : core_(core) {}
    virtual ~HandOff() = default;

    virtual TensorView slot(const OutputBlock& block) const = 0;
    /// Blocks of one phase are handed over by the same instructions. Nothing if the protocol has no phases.
    virtual std::optional<Count> phase(const OutputBlock& /*block*/) const { return std::nullopt; }

    virtual void start_cube() {}
    /// Before the block's first load.
    virtual void before_cube_block(const OutputBlock& /*block*/) {}
    void write_sums(const OutputBlock& block, const TensorView& sums, bool unit_flag = false) {
        core_.barrier(Pipe::fixpipe);
        core_.fixpipe(slot(block), sums, {.unit_flag = unit_flag});
    }
    virtual void after_cube_block(const OutputBlock& block) = 0;
    virtual void finish_cube(Count /*blocks*/) {}

    virtual void start_vector() {}
    /// Lets the cube go on to this block, if that has to be said before the vector core's own preparations.
    virtual void before_vector_block(const OutputBlock& /*block*/) {}
    virtual void await_sums(const OutputBlock& block) = 0;
    virtual void after_vector_block(const OutputBlock& /*block*/) {}
    virtual void finish_vector() {}

protected:
    AiCore& core_;
};

/// Blocks alternate between two slots, each with its own pair of flags.
std::unique_ptr<HandOff> make_two_slots(AiCore& core, const Slots& slots);

/// A slot for each pass of a row, where a pass is one block. The cube runs ahead by as many as a counter can hold.
std::unique_ptr<HandOff> make_row_of_slots(AiCore& core, const Slots& slots);

/// A slot for each block of a pass. The vector core asks for each pass by a message, which the cube polls for.
std::unique_ptr<HandOff> make_mailbox(AiCore& core, const Slots& slots);

/// The workspace is the whole matrix of sums, so nothing is ever handed back.
std::unique_ptr<HandOff> make_whole_pass(AiCore& core, const TensorView& matrix);

}  // namespace cubesim
