// The level below AiCore: it collects one core's instructions, hands out flag ids, and splits what is too large for one
// instruction.
#pragma once

#include <bitset>
#include <utility>
#include <vector>

#include "model/chip/capabilities.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

class Assembler {
public:
    explicit Assembler(Family family) : chip(capabilities_of(family)) {}

    const Capabilities chip;

    /// What has been written since the stream's reader last emptied it.
    std::vector<Instruction>& batch() { return batch_; }

    template <class Op>
    [[gnu::always_inline]] void emit(const Op& op) {
        append(op);
    }
    [[gnu::always_inline]] void emit(const Copy& copy) {
        append(copy);
        if (copy.bursts != 1) split_copy();
    }
    /// Rows that are further apart than `max_pitch` take an instruction each.
    [[gnu::always_inline]] void emit(const Nd2Nz& copy, Bytes max_pitch = longest_nd2nz_pitch) {
        append(copy);
        if (copy.pitch > max_pitch) split_nd2nz();
    }
    [[gnu::always_inline]] void emit(const VectorOp& op) {
        append(op);
        if (op.repeats > max_repeats && op.count == 0) split_vector_op();
    }

    /// The last instruction relies on the earlier work of `pipe`, though the vendor's source has no flag for that.
    void assume_after(Pipe pipe) { batch_.back().assumed_after = pipe; }

    /// SETs the lowest unused flag between two pipes. Throws ProgramError if all are in use.
    Flag set(Pipe from, Pipe to, std::string_view guards) {
        const Flag flag{from, to, take_flag(from, to, guards), guards};
        emit(SetFlag{flag});
        return flag;
    }
    void wait(const Flag& flag) {
        flags_in_use_[flag.from][flag.to].reset(flag.id);
        emit(WaitFlag{flag});
    }
    void sync(Pipe from, Pipe to, std::string_view guards) { wait(set(from, to, guards)); }
    void barrier(Pipe pipe) { emit(Barrier{pipe}); }
    /// Scalar code of this length, if it has any.
    void work(Count instructions) {
        if (instructions > 0) emit(ScalarWork{instructions});
    }

private:
    /// With room made first, `op` never needs an address, and the compiler writes its fields straight into the batch.
    /// A copy from the stack would stall on their stores.
    template <class Op>
    [[gnu::always_inline, gnu::flatten]] void append(const Op& op) {
        if (batch_.size() == batch_.capacity()) grow();
        if (batch_.end() == batch_.begin() + batch_.capacity()) __builtin_unreachable();
        batch_.emplace_back(op);
    }
    [[gnu::cold, gnu::noinline]] void grow() { batch_.reserve(2 * batch_.size() + 256); }
    template <class Op>
    Op take_last();
    // Each replaces the last instruction by as many as it takes.
    [[gnu::noinline]] void split_copy();
    [[gnu::noinline]] void split_nd2nz();
    [[gnu::noinline]] void split_vector_op();
    Count take_flag(Pipe from, Pipe to, std::string_view guards);

    std::vector<Instruction> batch_;
    PerPipe<PerPipe<std::bitset<flags_per_pipe_pair>>> flags_in_use_{};
};

}  // namespace cubesim
