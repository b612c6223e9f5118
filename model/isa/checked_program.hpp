// The only way by which the executor, the hazard check and the timing model come by instructions. Streams are produced
// on demand, and each batch becomes a block of code and its global offsets. A block is checked when it first appears,
// and its instructions that reach global memory at every offset, before anyone sees them.
#pragma once

#include <any>
#include <functional>
#include <optional>
#include <span>

#include "base/error.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/code_block.hpp"

namespace cubesim {

Bytes capacity_of(Space space, const Soc& soc);

/// How many of the launch's groups the chip has cores for.
Count groups_at_once(const Launch& launch, const Soc& soc);
InstructionRules rules_for(const Soc& soc, const Launch& launch, std::size_t member);

class CheckedStream;

/// A program whose launches fit the chip. It refers to both, which must outlive it and its streams.
class CheckedProgram {
public:
    /// Gives CodeBlock::analysis.
    using Analyse = std::function<std::any(std::span<const Instruction> instructions)>;

    /// Throws ProgramError.
    CheckedProgram(const Soc& soc, const Program& program, Analyse analyse = nullptr);

    const Soc& soc() const { return soc_; }
    std::span<const Region> regions() const { return program_.regions; }
    std::span<const Launch> launches() const { return program_.launches; }

    /// `launch` is one of launches().
    CheckedStream open(const Launch& launch, Count group, std::size_t member) const;

    /// Reads every stream to its end, so that later ones only replay its blocks, without what has no effect on values.
    /// Returns the memory that this takes. If that would be more than `room`, it keeps nothing and returns 0.
    Bytes keep_for_values(Bytes room);

private:
    friend CheckedStream;

    const Soc& soc_;
    const Program& program_;
    Analyse analyse_;
    mutable std::vector<std::vector<BlockCache>> caches_;      ///< by launch and member
    std::vector<std::vector<std::vector<PlacedBlock>>> kept_;  ///< by launch and core
};

/// One core's instructions, all of which that core can execute.
class CheckedStream {
public:
    /// Null at the end of the stream. Throws a ProgramError that names an illegal instruction and its field.
    const Instruction* peek() { return position_ < stop_ ? instructions_ + position_ : peek_at_stop(); }
    /// No further than to the end of the block.
    void advance(std::size_t instructions = 1) { position_ += instructions; }

    /// Where the instruction is that peek() gave.
    const CodeBlock& block() const { return *block_; }
    std::size_t position() const { return position_; }
    /// Of the block's instructions that reach global memory, in their order.
    std::span<const Bytes> offsets() const { return {offsets_, block_->global.size() - 1}; }

    /// As peek() does, for an instruction that is executed before it is in any stream.
    void check(const Instruction& instruction) const;

    CoreKind core_kind() const { return rules_.core; }
    std::string core_name() const { return launch_->core_name(group_, member_); }

    /// An error that names the instruction's line and this core. `other_line` is that of a second one at fault.
    ProgramError fault(const Instruction& instruction, std::string_view message, Count other_line = 0) const;

    /// "COPY L1:0 <- x1+0, 32 B"
    std::string text_of(const Instruction& instruction) const;

private:
    friend CheckedProgram;
    CheckedStream(const CheckedProgram& program, const Launch& launch, Count group, std::size_t member);

    const Instruction* peek_at_stop();
    bool open_next_block();
    bool read_batch(bool values_only);
    bool find_or_check(std::vector<Instruction> code);
    const Instruction& placed(const Instruction& instruction, Bytes offset);
    template <class Op>
    void check_operation(const Op& op) const;
    void check(const Access& access) const;
    [[noreturn]] void refuse_overrun(const Access& access, __int128 end, Bytes capacity) const;

    const CheckedProgram* program_;
    const Launch* launch_;
    Count group_;
    std::size_t member_;
    std::span<const Region> regions_;
    InstructionRules rules_;
    std::array<Bytes, local_space_count> capacities_{};  ///< 0 for a buffer that the core lacks

    std::optional<Stream> source_;  ///< without one, the blocks are those of `kept_`
    BlockCache* cache_ = nullptr;
    PlacedBlock fresh_;  ///< the last batch
    std::span<const PlacedBlock> kept_;

    const CodeBlock* block_ = nullptr;
    const Instruction* instructions_ = nullptr;
    const Bytes* offsets_ = nullptr;
    std::size_t position_ = 0;
    std::size_t stop_ = 0;  ///< the position of block_->global[stops_passed_]
    std::size_t stops_passed_ = 0;
    Instruction placed_;
};

/// Throws a ProgramError that says where each stream stands, unless all have ended.
void require_no_deadlock(std::span<CheckedStream* const> streams);

}  // namespace cubesim
