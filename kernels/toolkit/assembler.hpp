// The level below AiCore: it collects one core's instructions, hands out flag ids, and splits what is too large for one
// instruction.
#pragma once

#include <bitset>
#include <vector>

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

class Assembler {
public:
    explicit Assembler(Family family) : family_(family) {}

    /// What has been written since the stream's reader last emptied it.
    std::vector<Instruction>& batch() { return batch_; }

    template <class Op>
    void emit(const Op& op) {
        batch_.emplace_back(op);
    }
    void emit(const Copy& copy);
    /// Rows that are further apart than `longest_pitch` take an instruction each.
    void emit(const Nd2Nz& copy, Bytes longest_pitch = longest_nd2nz_pitch);
    void emit(const VectorOp& op);

    /// The last instruction relies on the earlier work of `pipe`, though the vendor's source has no flag for that.
    void assume_after(Pipe pipe) { batch_.back().assumed_after = pipe; }

    /// SETs the lowest unused flag between two pipes. Throws ProgramError if all are in use.
    Flag set(Pipe from, Pipe to, std::string_view guards);
    void wait(const Flag& flag);
    void sync(Pipe from, Pipe to, std::string_view guards) { wait(set(from, to, guards)); }
    void barrier(Pipe pipe) { emit(Barrier{pipe}); }
    /// Scalar code of this length, if it has any.
    void work(Count instructions) {
        if (instructions > 0) emit(ScalarWork{instructions});
    }

private:
    Family family_;
    std::vector<Instruction> batch_;
    PerPipe<PerPipe<std::bitset<flags_per_pipe_pair>>> flags_in_use_{};
};

}  // namespace cubesim
