#include "sim/ub_banks.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <numeric>

namespace cubesim {
namespace {

constexpr Bytes bank_bytes = 4 * kib;
constexpr std::size_t max_bank_groups = 64;

/// The blocks that an operand's repeats touch.
struct BlockWalk {
    Bytes start = 0;
    Count blocks = 0;  ///< in each repeat
    Bytes block_pitch = 0;
    Bytes step = 0;  ///< from one repeat to the next

    Bytes address(Count repeat, Count block) const { return start + repeat * step + block * block_pitch; }
};

/// The hardware cuts a single long repeat into contiguous ones.
BlockWalk walk_of(const VectorOp& op, const VectorOperand& operand, Bytes bytes) {
    const Count blocks = ceil_div(bytes, data_block_bytes);
    return {operand.start, operand.block_pitch == 0 ? 1 : blocks, operand.block_pitch,
            op.repeats == 1 ? blocks * operand.block_pitch : operand.pitch};
}

/// How often one repeat needs each bank group.
class GroupUse {
public:
    explicit GroupUse(Count groups) : groups_(groups) {}

    GroupUse& add(const BlockWalk& walk, Count repeat) {
        for (Count block = 0; block < walk.blocks; ++block) {
            const auto group = static_cast<std::size_t>(walk.address(repeat, block) / data_block_bytes % groups_);
            turns = std::max<Count>(turns, ++uses_[group]);
            used.set(group);
        }
        return *this;
    }

    Count turns = 0;  ///< of the busiest
    std::bitset<max_bank_groups> used;

private:
    Count groups_;
    std::array<std::uint8_t, max_bank_groups> uses_{};
};

/// A repeat is written while the next is read, and one bank cannot do both. Operands that advance at different rates
/// meet only in passing.
bool write_meets_read(const BlockWalk& result, const BlockWalk& source, Count groups) {
    const auto bank_of = [&](const BlockWalk& walk) { return walk.start / (groups * bank_bytes); };
    return result.step == source.step && bank_of(result) == bank_of(source) &&
           (GroupUse(groups).add(result, 0).used & GroupUse(groups).add(source, 1).used).any();
}

}  // namespace

Cycles bank_cycles_per_repeat(const VectorOp& op, const Soc& soc) {
    const Count groups = soc.ub_bank_groups;
    const Elements lanes = std::min(op.lanes, lanes_per_repeat(op));
    const Count repeats = op.repeats * ceil_div(op.lanes, lanes_per_repeat(op));
    const Bytes read = bytes_for(op.form() == VectorForm::spread ? 1 : lanes, op.from);
    const BlockWalk result = walk_of(op, op.dst, op.result_bytes(lanes));
    const BlockWalk a = reads_a(op.opcode) ? walk_of(op, op.a, read) : BlockWalk{};
    const BlockWalk b = reads_b(op.opcode) && op.b.start != op.a.start ? walk_of(op, op.b, read) : BlockWalk{};

    const bool is_disturbed =
        repeats > 1 && (write_meets_read(result, a, groups) || write_meets_read(result, b, groups));
    const Count min_turns = std::max<Count>(GroupUse(groups).add(result, 0).turns, is_disturbed ? 2 : 1);

    // Only two sources that advance at different rates make one repeat unlike the next.
    const Count drift = b.blocks == 0 ? 0 : (a.step - b.step) / data_block_bytes;
    const Count period = std::clamp<Count>(repeats, 1, groups / std::gcd(drift, groups));
    Cycles cycles = 0;
    for (Count repeat = 0; repeat < period; ++repeat) {
        const Count turns = std::max(min_turns, GroupUse(groups).add(a, repeat).add(b, repeat).turns);
        cycles += turns == 1 ? 1 : turns * soc.two_input_repeat_cycles / 2;
    }
    return cycles / period;
}

}  // namespace cubesim
