#pragma once

#include <algorithm>

#include "kernels/toolkit/matmul/hand_off.hpp"

namespace cubesim {

/// The grouped kernel's hand-off: slots used in turn, with one pair of counters for them all. The cube waits for a slot
/// only when it has issued the block's last MMAD, and not before the block's first load as with two slots.
class SlotRing final : public HandOff {
public:
    SlotRing(AiCore& core, const Slots& slots, Count size) : HandOff(core), slots_(slots), size_(size) {}

    TensorView slot(const OutputBlock& block) const override { return slots_.at(block.serial % size_, block); }
    std::optional<Count> phase(const OutputBlock& block) const override { return std::min(block.serial, size_); }

    void await_slot(const OutputBlock& block) {
        if (block.serial >= size_) core_.emit(one_is_free);
    }
    void after_cube_block(const OutputBlock& /*block*/) override {
        core_.emit(CrossSet{Pipe::fixpipe, one_is_full.id, one_is_full.guards});
    }
    void finish_cube(Count blocks) override {
        for (Count left = std::min(blocks, size_); left > 0; --left) core_.emit(one_is_free);
    }

    void await_sums(const OutputBlock& /*block*/) override { core_.emit(one_is_full); }
    void after_vector_block(const OutputBlock& /*block*/) override {
        core_.emit(CrossSet{Pipe::mte2, one_is_free.id, one_is_free.guards});
    }

private:
    static constexpr CrossWait one_is_free{3, "slot free"};
    static constexpr CrossWait one_is_full{5, "slot full"};

    Slots slots_;
    Count size_;
};

}  // namespace cubesim
