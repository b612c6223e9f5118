// The vendor's MDL scheduler, which every kernel but the pp ones uses: global memory -> L1 -> L0 -> cube -> L0C.
// Nothing is prefetched, except x2 in split-K. Loads overlap arithmetic only because issue runs ahead of the pipes.
#pragma once

#include "kernels/quant_matmul/schedule/operand.hpp"
#include "kernels/quant_matmul/schedule/walk.hpp"
#include "kernels/toolkit/l0_buffers.hpp"

namespace cubesim {

/// One operand's buffers in L1, and which chunk they hold.
class L1Cache {
public:
    L1Cache(Assembler& code, Operand operand, const Channel& channel, Allocator& l1, Bytes size, Count buffers);

    const Operand& operand() const { return operand_; }

    void fetch(const Chunk& chunk);
    /// Starts to load the chunk that the next fetch() will ask for.
    void prefetch(const Chunk& chunk);
    void load_to_l0(Span lines, Span k, Bytes l0) const {
        operand_.load_to_l0(code_, held_->chunk, held_->l1, lines, k, l0);
    }
    void release();
    void release_unless(const Chunk& wanted);
    void drain() { ring_.drain(); }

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

class MatmulLoop {
public:
    /// Takes its buffers from `l1`.
    MatmulLoop(Assembler& code, const KernelSetup& setup, Count core, Allocator& l1);

    /// Everything up to the block's last MMAD. Returns where its sums are in L0C, ready to be written out.
    Bytes multiply(const Block& block);
    void release_sums();
    /// Waits until every buffer is free.
    void drain();
    void finish() { l0_.drain(); }

private:
    void load_bias_table(const Block& block);
    void start_sums_from_bias(const Block& block, Bytes sums);
    void multiply_step(const Block& block, Span k, Bytes sums, SumsFrom start, bool last);

    Assembler& code_;
    const KernelSetup& setup_;
    const Tiling& tiling_;
    Count core_;
    bool unit_flag_;
    L1Cache a_;
    L1Cache b_;
    BufferRing bias_;
    L0Buffers l0_;
    Allocator l0c_;
    BufferRing sums_;
    Count half_ = 0;
};

}  // namespace cubesim
