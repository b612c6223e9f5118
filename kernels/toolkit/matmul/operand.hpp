// How x1 and x2 get from global memory into L1, where they lie in NZ strips.
#pragma once

#include "kernels/toolkit/matmul/fractal_loads.hpp"
#include "kernels/toolkit/matmul/tensors.hpp"

namespace cubesim {

/// Part of one matrix of an operand. Its lines are rows of the output for x1, and columns for x2.
struct Chunk {
    Count matrix = 0;
    Span lines;
    Span k;
    bool bypass_l2 = false;

    bool operator==(const Chunk&) const = default;
};

inline Chunk x1_chunk(const Pass& pass, Span rows, Span k) { return {pass.matrices.x1, rows, k}; }
inline Chunk x2_chunk(const Pass& pass, Span columns, Span k) {
    return {pass.matrices.x2, columns, k, pass.x2_bypasses_l2};
}

/// The 310P's general kernel uses UB in two halves.
inline Bytes ub_half_bytes(const Soc& soc) { return round_down(soc.ub_bytes / 2, block_bytes); }

/// Rows that are 512 bytes long would meet in one bank of UB, so they get a block of padding.
constexpr Bytes ub_row_pitch(Bytes width) { return width == 512 ? width + block_bytes : width; }

/// Rows that are this long are too far apart for the repeats of one vector instruction.
constexpr Bytes longest_strided_row = 1024;

/// One buffer of x1 in L1. Where rows pass through UB, those that are a multiple of 512 bytes get a block more.
inline Bytes x1_buffer_bytes(const Soc& soc, Elements rows, Bytes width) {
    return rows * (soc.is_310p() && width % 512 == 0 ? width + block_bytes : width);
}

class Operand {
public:
    Operand(const Soc& soc, const OperandTensor& stored);

    /// The pipe that writes L1.
    Pipe filling_pipe() const { return through_ub_ ? Pipe::mte3 : Pipe::mte2; }

    void copy_to_l1(Assembler& code, const Chunk& chunk, Bytes l1) const;

    /// Where `lines` x `k` are, in the chunk that was copied to `l1`.
    L1Window window(const Chunk& chunk, Bytes l1, Span lines, Span k) const;

private:
    Elements l1_height(const Chunk& chunk) const;
    void copy_through_ub(Assembler& code, const Address& src, const Chunk& chunk, Bytes l1) const;
    void zero_padding(Assembler& code, const Chunk& chunk, Bytes pitch) const;

    OperandTensor stored_;
    bool through_ub_;
    Bytes ub_half_;
};

/// One operand's buffers in L1, and which chunk they hold.
class L1Cache {
public:
    L1Cache(Assembler& code, const Operand& operand, std::string_view ready, std::string_view free, Allocator& l1,
            Bytes size, Count buffers);

    /// Loads the chunk, unless one is held already, and waits for it.
    void fetch(const Chunk& chunk);
    /// The two halves of a fetch() that does load.
    void hold(const Chunk& chunk);
    void await() { code_.wait(held_->ready); }
    /// Starts to load the chunk that the next fetch() will ask for.
    void prefetch(const Chunk& chunk);
    /// Of the chunk that is held.
    L1Window window(Span lines, Span k) const { return operand_.window(held_->chunk, held_->l1, lines, k); }
    void release();
    void release_unless(const Chunk& wanted);
    /// Releases what is held, and waits for every buffer.
    void drain() {
        release();
        ring_.drain();
    }

private:
    struct Loaded {
        Chunk chunk;
        Bytes l1;
        Flag ready;
    };

    Assembler& code_;
    Operand operand_;
    BufferRing ring_;
    std::optional<Loaded> held_;
    std::optional<Loaded> on_its_way_;
};

}  // namespace cubesim
