#include "kernels/quant_matmul/schedule/hand_off.hpp"

#include <algorithm>

#include "model/isa/footprint.hpp"

namespace cubesim {
namespace {

constexpr std::string_view slot_full = "slot full";
constexpr std::string_view slot_free = "slot free";

Count slots_per_core(const Tiling& tiling) {
    if (is_basic(tiling.kernel)) return 2;
    if (tiling.kernel == Kernel::pertoken_opt) return ceil_div(tiling.real_single_core_n, tiling.base_n);
    return ceil_div(tiling.single_core_m, tiling.base_m) * ceil_div(tiling.single_core_n, tiling.base_n);
}

/// The basic kernels: blocks alternate between two slots, each with its own pair of flags.
class TwoSlots final : public HandOff {
public:
    using HandOff::HandOff;

    Slot slot(const Block& block) const override { return own_slot(block.serial % 2, block); }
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

/// Per-token opt: a slot for each block of a row. The cube runs ahead by as many blocks as a counter can hold.
class RowOfSlots final : public HandOff {
public:
    using HandOff::HandOff;

    Slot slot(const Block& block) const override { return own_slot(block.pass.place_in_row, block); }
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

/// bf16 opt: the workspace is the whole m x n matrix of sums, so nothing is ever handed back.
class WholePass final : public HandOff {
public:
    using HandOff::HandOff;

    Slot slot(const Block& block) const override {
        const Bytes pitch = setup_.problem.n * sum_bytes;
        return {setup_.workspace + (block.m.first * pitch + block.n.first * sum_bytes), pitch};
    }
    void before_cube_block(const Block& /*block*/) override {}
    void after_cube_block(const Block& block) override {
        if (block.ends_pass) code_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    void await_sums(const Block& block) override {
        if (block.starts_pass()) code_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 4;
};

/// The general kernels: the vector core asks for each pass by a message in global memory, which the cube polls.
class Mailbox final : public HandOff {
public:
    using HandOff::HandOff;

    Slot slot(const Block& block) const override { return own_slot(block.index, block); }
    void before_cube_block(const Block& block) override {
        if (!block.starts_pass()) return;
        code_.emit(CrossWait{request_id, "pass requested"});
        code_.emit(ScalarWork{.kind = ScalarWork::Kind::mailbox});
    }
    void after_cube_block(const Block& block) override {
        if (block.index < blocks_announced_singly || block.ends_pass)
            code_.emit(CrossSet{Pipe::fixpipe, full_id, slot_full});
    }
    /// The vendor posts the request as soon as the previous pass is issued. Here it also waits for that pass's loads.
    void before_vector_block(const Block& block) override {
        if (block.starts_pass()) code_.emit(CrossSet{Pipe::mte2, request_id, "pass requested"});
    }
    void await_sums(const Block& block) override {
        if (block.index <= blocks_announced_singly) code_.emit(CrossWait{full_id, slot_full});
    }

private:
    static constexpr Count full_id = 0;
    static constexpr Count request_id = 1;
    static constexpr Count blocks_announced_singly = 13;
};

}  // namespace

Slot HandOff::own_slot(Count index, const Block& block) const {
    const Tiling& tiling = setup_.tiling;
    return {setup_.workspace + (core_ * slots_per_core(tiling) + index) * sums_bytes(tiling.base_m, tiling.base_n),
            block.n.size * sum_bytes};
}

std::unique_ptr<HandOff> make_hand_off(Assembler& code, const KernelSetup& setup, Count core) {
    if (is_basic(setup.tiling.kernel)) return std::make_unique<TwoSlots>(code, setup, core);
    if (setup.tiling.kernel == Kernel::pertoken_opt) return std::make_unique<RowOfSlots>(code, setup, core);
    if (setup.tiling.kernel == Kernel::bf16_opt) return std::make_unique<WholePass>(code, setup, core);
    return std::make_unique<Mailbox>(code, setup, core);
}

Bytes hand_off_bytes(const Problem& problem, const Tiling& tiling) {
    if (!is_mixed(tiling.kernel)) return 0;
    if (tiling.kernel == Kernel::bf16_opt) return problem.m * problem.n * sum_bytes;
    return tiling.used_cores * slots_per_core(tiling) * sums_bytes(tiling.base_m, tiling.base_n);
}

}  // namespace cubesim
