// Writes one core's instructions: hands out flag ids, and splits what is too large for one instruction.
#pragma once

#include <bitset>
#include <utility>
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

    /// One burst into UB as the 310P's kernels load it: whole blocks, even where those run past the tensor.
    void load_blocks(Bytes ub, const Address& src, Bytes wanted, Bytes at_least = 0);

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

/// Lays buffers out one after another.
class Allocator {
public:
    Bytes take(Bytes size) { return std::exchange(used_, used_ + round_up(size, block_bytes)); }
    Bytes used() const { return used_; }

private:
    Bytes used_ = 0;
};

/// The two pipes that share a queue of buffers, and the names of the flags between them.
struct Channel {
    Pipe producer;
    Pipe consumer;
    std::string_view ready;
    std::string_view free;
};

/// Buffers used in turn: the producer acquires and publishes each, and the consumer releases it.
class BufferRing {
public:
    /// The flags allow `buffers` to be in use at once. With `spare` ones, each may still be read after its release.
    BufferRing(Assembler& code, const Channel& channel, Allocator& memory, Bytes size, Count buffers, Count spare = 0);

    /// The next buffer's address, once its previous contents have been released.
    Bytes acquire();
    void publish() { code_.wait(announce()); }
    /// The first half of publish(); the caller WAITs when it needs the contents.
    Flag announce() { return code_.set(channel_.producer, channel_.consumer, channel_.ready); }
    /// Releases the buffer that has been held longest.
    void release();
    /// WAITs for every release so far.
    void drain();

private:
    void await_release(Count buffer);

    Assembler& code_;
    Channel channel_;
    Bytes size_;
    Bytes start_;
    Count buffers_;
    Count spare_;
    Count acquired_ = 0;
    Count released_ = 0;
    std::vector<std::optional<Flag>> free_flags_;
};

}  // namespace cubesim
