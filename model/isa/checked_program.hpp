// The only way by which the executor, the hazard check and the timing model come by instructions. Streams are produced
// on demand, so each batch is checked as it appears, before anyone sees it.
#pragma once

#include <span>

#include "base/error.hpp"
#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

Bytes capacity_of(Space space, const Soc& soc);

class CheckedStream;

/// A program whose launches fit the chip. It refers to both, which must outlive it and its streams.
class CheckedProgram {
public:
    /// Throws ProgramError.
    CheckedProgram(const Soc& soc, const Program& program);

    const Soc& soc() const { return soc_; }
    std::span<const Region> regions() const { return program_.regions; }
    std::span<const Launch> launches() const { return program_.launches; }

    /// `launch` is one of launches().
    CheckedStream open(const Launch& launch, Count group, std::size_t member) const;

private:
    const Soc& soc_;
    const Program& program_;
};

/// One core's instructions, all of which that core can execute.
class CheckedStream {
public:
    /// Null at the end of the stream. Throws a ProgramError that names an illegal instruction and its field.
    const Instruction* peek() { return next_ != end_ ? next_ : check_next_batch(); }
    void advance() { ++next_; }

    const std::string& core_name() const { return core_name_; }

    /// An error that names the instruction's line and this core. `other_line` is that of a second one at fault.
    ProgramError fault(const Instruction& instruction, std::string_view message, Count other_line = 0) const;

    /// "COPY L1:0 <- x1+0, 32 B"
    std::string text_of(const Instruction& instruction) const;

private:
    friend CheckedProgram;
    CheckedStream(const CheckedProgram& program, const Launch& launch, Count group, std::size_t member);

    const Instruction* check_next_batch();
    template <class Op>
    void check_operation(const Op& op) const;
    void check(const Access& access) const;
    [[noreturn]] void refuse_overrun(const Access& access, __int128 end, Bytes capacity) const;

    StreamReader reader_;
    std::span<const Region> regions_;
    InstructionRules rules_;
    std::array<Bytes, local_space_count> capacities_{};  ///< 0 for a buffer that the core lacks
    std::string core_name_;
    const Instruction* next_ = nullptr;
    const Instruction* end_ = nullptr;
};

/// Throws a ProgramError that says where each stream stands, unless all have ended.
void require_no_deadlock(std::span<CheckedStream* const> streams);

}  // namespace cubesim
