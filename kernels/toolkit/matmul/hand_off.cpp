#include "kernels/toolkit/matmul/hand_off.hpp"

#include <algorithm>

namespace cubesim {
namespace {

constexpr std::string_view slot_full = "slot full";
constexpr std::string_view slot_free = "slot free";

class SlotHandOff : public HandOff {
public:
    SlotHandOff(AiCore& core, const Slots& slots) : HandOff(core), slots_(slots) {}

protected:
    Slots slots_;
};

class TwoSlots final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    TensorView slot(const OutputBlock& block) const override { return slots_.at(block.serial % 2, block); }
    std::optional<Count> phase(const OutputBlock& block) const override {
        return std::min(block.serial, 2 + block.serial % 2);
    }
    void before_cube_block(const OutputBlock& block) override {
        if (block.serial >= 2) core_.emit(CrossWait{free_id + block.serial % 2, slot_free});
    }
    void after_cube_block(const OutputBlock& block) override {
        core_.emit(CrossSet{Pipe::fixpipe, full_id + block.serial % 2, slot_full});
    }
    void finish_cube(Count blocks) override {
        for (Count serial = std::max<Count>(blocks - 2, 0); serial < blocks; ++serial)
            core_.emit(CrossWait{free_id + serial % 2, slot_free});
    }
    void await_sums(const OutputBlock& block) override { core_.emit(CrossWait{full_id + block.serial % 2, slot_full}); }
    void after_vector_block(const OutputBlock& block) override {
        core_.emit(CrossSet{Pipe::mte2, free_id + block.serial % 2, slot_free});
    }

private:
    static constexpr Count free_id = 4;
    static constexpr Count full_id = 6;
};

class RowOfSlots final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    TensorView slot(const OutputBlock& block) const override { return slots_.at(block.pass.place_in_row, block); }
    void before_cube_block(const OutputBlock& block) override {
        if (starts_later_group(block)) core_.emit(CrossWait{free_id, slot_free});
    }
    void after_cube_block(const OutputBlock& /*block*/) override {
        core_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void before_vector_block(const OutputBlock& block) override {
        if (starts_later_group(block)) core_.emit(CrossSet{Pipe::mte2, free_id, slot_free});
    }
    void await_sums(const OutputBlock& /*block*/) override { core_.emit(CrossWait{full_id, slot_full}); }

private:
    static constexpr Count full_id = 4;
    static constexpr Count free_id = 5;

    static bool starts_later_group(const OutputBlock& block) {
        return block.serial > 0 && block.pass.place_in_row % max_pending_cross_sets == 0;
    }
};

class WholePass final : public HandOff {
public:
    WholePass(AiCore& core, const TensorView& matrix) : HandOff(core), matrix_(matrix) {}

    TensorView slot(const OutputBlock& block) const override { return matrix_.slice(block.m, block.n); }
    void after_cube_block(const OutputBlock& block) override {
        if (block.ends_pass) core_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void await_sums(const OutputBlock& block) override {
        if (block.starts_pass()) core_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 4;

    TensorView matrix_;
};

class Mailbox final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    TensorView slot(const OutputBlock& block) const override { return slots_.at(block.index, block); }
    std::optional<Count> phase(const OutputBlock& block) const override {
        return std::clamp(block.index, blocks_announced_singly - 1, blocks_announced_singly + 1);
    }
    void start_cube() override { core_.emit(CrossSet{Pipe::mte3, cleared_id, mailbox_cleared}); }
    void before_cube_block(const OutputBlock& block) override {
        if (!block.starts_pass()) return;
        core_.emit(CrossWait{request_id, "pass requested"});
        core_.emit(ScalarWork{.kind = ScalarWork::Kind::mailbox});
    }
    void after_cube_block(const OutputBlock& block) override {
        if (block.index < blocks_announced_singly || block.ends_pass)
            core_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void start_vector() override { core_.emit(CrossWait{cleared_id, mailbox_cleared}); }
    /// The scalar unit writes the message in UB once the last one has left, and MTE3 stores it behind the last results.
    void before_vector_block(const OutputBlock& block) override {
        if (!block.starts_pass()) return;
        message_.alloc();
        message_.publish();
        core_.barrier(Pipe::mte3);
        core_.emit(CrossSet{Pipe::mte3, request_id, "pass requested"});
        message_.free();
    }
    void finish_vector() override { message_.drain(); }
    void await_sums(const OutputBlock& block) override {
        if (block.index <= blocks_announced_singly) core_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 0;
    static constexpr Count request_id = 1;
    static constexpr Count cleared_id = 15;
    static constexpr Count blocks_announced_singly = 13;
    static constexpr std::string_view mailbox_cleared = "passes may be requested";

    /// The message's bytes are not modelled.
    Queue message_{core_, {Space::ub, Pipe::scalar, Pipe::mte3}, {"message ready", "message free"}, {DType::int8, 0}};
};

}  // namespace

std::unique_ptr<HandOff> make_two_slots(AiCore& core, const Slots& slots) {
    return std::make_unique<TwoSlots>(core, slots);
}

std::unique_ptr<HandOff> make_row_of_slots(AiCore& core, const Slots& slots) {
    return std::make_unique<RowOfSlots>(core, slots);
}

std::unique_ptr<HandOff> make_mailbox(AiCore& core, const Slots& slots) {
    return std::make_unique<Mailbox>(core, slots);
}

std::unique_ptr<HandOff> make_whole_pass(AiCore& core, const TensorView& matrix) {
    return std::make_unique<WholePass>(core, matrix);
}

}  // namespace cubesim
