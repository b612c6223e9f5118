#include "kernels/toolkit/matmul/hand_off.hpp"

#include <algorithm>

namespace cubesim {
namespace {

constexpr std::string_view slot_full = "slot full";
constexpr std::string_view slot_free = "slot free";

class SlotHandOff : public HandOff {
public:
    SlotHandOff(Assembler& code, const Slots& slots) : HandOff(code), slots_(slots) {}

protected:
    Slots slots_;
};

class TwoSlots final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    Slot slot(const Block& block) const override { return slots_.at(block.serial % 2, block); }
    void before_cube_block(const Block& block) override {
        if (block.serial >= 2) code_.emit(CrossWait{free_id + block.serial % 2, slot_free});
    }
    void after_cube_block(const Block& block) override {
        code_.emit(CrossSet{Pipe::fixpipe, full_id + block.serial % 2, slot_full});
    }
    void finish_cube(Count blocks) override {
        for (Count serial = std::max<Count>(blocks - 2, 0); serial < blocks; ++serial)
            code_.emit(CrossWait{free_id + serial % 2, slot_free});
    }
    void await_sums(const Block& block) override { code_.emit(CrossWait{full_id + block.serial % 2, slot_full}); }
    void after_vector_block(const Block& block) override {
        code_.emit(CrossSet{Pipe::mte2, free_id + block.serial % 2, slot_free});
    }

private:
    static constexpr Count free_id = 4;
    static constexpr Count full_id = 6;
};

class RowOfSlots final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    Slot slot(const Block& block) const override { return slots_.at(block.pass.place_in_row, block); }
    void before_cube_block(const Block& block) override {
        if (starts_later_group(block)) code_.emit(CrossWait{free_id, slot_free});
    }
    void after_cube_block(const Block& /*block*/) override { code_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full}); }
    void before_vector_block(const Block& block) override {
        if (starts_later_group(block)) code_.emit(CrossSet{Pipe::mte2, free_id, slot_free});
    }
    void await_sums(const Block& /*block*/) override { code_.emit(CrossWait{full_id, slot_full}); }

private:
    static constexpr Count full_id = 4;
    static constexpr Count free_id = 5;

    static bool starts_later_group(const Block& block) {
        return block.serial > 0 && block.pass.place_in_row % most_pending_cross_sets == 0;
    }
};

class WholePass final : public HandOff {
public:
    WholePass(Assembler& code, const Slot& matrix) : HandOff(code), matrix_(matrix) {}

    Slot slot(const Block& block) const override {
        return {matrix_.start + (block.m.first * matrix_.pitch + block.n.first * sum_bytes), matrix_.pitch};
    }
    void after_cube_block(const Block& block) override {
        if (block.ends_pass) code_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void await_sums(const Block& block) override {
        if (block.starts_pass()) code_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 4;

    Slot matrix_;
};

class Mailbox final : public SlotHandOff {
public:
    using SlotHandOff::SlotHandOff;

    Slot slot(const Block& block) const override { return slots_.at(block.index, block); }
    void start_cube() override { code_.emit(CrossSet{Pipe::mte3, cleared_id, mailbox_cleared}); }
    void before_cube_block(const Block& block) override {
        if (!block.starts_pass()) return;
        code_.emit(CrossWait{request_id, "pass requested"});
        code_.emit(ScalarWork{.kind = ScalarWork::Kind::mailbox});
    }
    void after_cube_block(const Block& block) override {
        if (block.index < blocks_announced_singly || block.ends_pass)
            code_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void start_vector() override { code_.emit(CrossWait{cleared_id, mailbox_cleared}); }
    /// The scalar unit writes the message in UB once the last one has left, and MTE3 stores it behind the last results.
    void before_vector_block(const Block& block) override {
        if (!block.starts_pass()) return;
        message_.acquire();
        message_.publish();
        code_.barrier(Pipe::mte3);
        code_.emit(CrossSet{Pipe::mte3, request_id, "pass requested"});
        message_.release();
    }
    void finish_vector() override { message_.drain(); }
    void await_sums(const Block& block) override {
        if (block.index <= blocks_announced_singly) code_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 0;
    static constexpr Count request_id = 1;
    static constexpr Count cleared_id = 15;
    static constexpr Count blocks_announced_singly = 13;
    static constexpr std::string_view mailbox_cleared = "passes may be requested";

    Allocator no_memory_;  ///< the message's bytes are not modelled
    BufferRing message_{code_, {Pipe::scalar, Pipe::mte3, "message ready", "message free"}, no_memory_, 0, 1};
};

}  // namespace

void HandOff::write_sums(const Block& block, Bytes sums, bool unit_flag) {
    const Slot target = slot(block);
    code_.barrier(Pipe::fixpipe);
    code_.emit(Fixpipe{.dst = target.start,
                       .src = sums,
                       .m = block.m.size,
                       .n = block.n.size,
                       .pitch = target.pitch,
                       .unit_flag = unit_flag});
}

std::unique_ptr<HandOff> make_two_slots(Assembler& code, const Slots& slots) {
    return std::make_unique<TwoSlots>(code, slots);
}

std::unique_ptr<HandOff> make_row_of_slots(Assembler& code, const Slots& slots) {
    return std::make_unique<RowOfSlots>(code, slots);
}

std::unique_ptr<HandOff> make_mailbox(Assembler& code, const Slots& slots) {
    return std::make_unique<Mailbox>(code, slots);
}

std::unique_ptr<HandOff> make_whole_pass(Assembler& code, const Address& matrix, Elements columns) {
    return std::make_unique<WholePass>(code, Slot{matrix, columns * sum_bytes});
}

}  // namespace cubesim
