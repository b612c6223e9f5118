// The vendor library's MDL scheduler: global memory -> L1 -> L0 -> cube -> L0C.
// Unless x2 is prefetched, loads overlap arithmetic only because issue runs ahead of the pipes.
#pragma once

#include "kernels/toolkit/matmul/l0_buffers.hpp"
#include "kernels/toolkit/matmul/operand.hpp"

namespace cubesim {

struct LoopOptions {
    Count accumulators = 1;      ///< buffers in L0C; under the unit flag there is always one
    bool unit_flag = false;      ///< it guards L0C, in place of a SET and a WAIT
    Count stagger = 0;           ///< the chunk of k to start at, modulo their number; usually the core's number
    bool prefetches_x2 = false;  ///< a tile of x2 that spans k is loaded while the one before it is in use
    LibraryWork work;
};

class MatmulLoop {
public:
    /// Takes its buffers from `l1`. The chip and the tensors must outlive it.
    MatmulLoop(Assembler& code, const Soc& soc, const MatmulTensors& tensors, const BlockShape& shape,
               const LoopOptions& options, Allocator& l1);

    /// Everything up to the block's last MMAD. Returns where its sums are in L0C, ready to be written out.
    Bytes multiply(const Block& block);
    void release_sums();
    /// Waits until every buffer of L1 and L0C is free.
    void drain();
    /// Awaits the flags that are left at the end of the kernel.
    void finish() { l0_.drain(); }

private:
    /// The depths of the operand's chunk that holds `depth`.
    Span chunk_depths(const L1Blocks& tile, const Pass& pass, Elements depth) const;
    Count first_group(Span k) const;
    void release_stale_chunks(const Block& block);
    void fetch_chunks(const Block& block, Span group);
    void release_spent_chunks(const Block& block, Span group);
    SumsFrom start_sums(const Block& block, Bytes sums);
    void load_bias_table(const Block& block);
    void start_sums_from_bias(const Block& block, Bytes sums);
    void multiply_step(const Block& block, Span k, Bytes sums, SumsFrom start, bool last);

    Assembler& code_;
    const Soc& soc_;
    const MatmulTensors& tensors_;
    BlockShape shape_;
    LoopOptions options_;
    L1Cache a_;
    L1Cache b_;
    BufferRing bias_;
    L0Buffers l0_;
    Allocator l0c_;
    BufferRing sums_;
    Count half_ = 0;
};

}  // namespace cubesim
