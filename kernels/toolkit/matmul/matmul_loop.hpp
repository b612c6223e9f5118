// The vendor library's MDL and Norm schedulers: global memory -> L1 -> L0 -> cube -> L0C.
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
    Count head_chunks = 0;  ///< above 0 it is the Norm scheduler, whose passes are single blocks: see L1Cache
};

class MatmulLoop {
public:
    /// The chip and the tensors must outlive it.
    MatmulLoop(AiCore& core, const Soc& soc, const MatmulTensors& tensors, const BlockShape& shape,
               const LoopOptions& options)
        : core_(core), soc_(soc), tensors_(tensors), shape_(shape), options_(options) {
        a_.reserve_head(options.head_chunks);
        b_.reserve_head(options.head_chunks);
    }

    void begin() { l0_.begin(); }
    /// Everything up to the block's last MMAD. Returns its sums in L0C, ready to be written out.
    TensorView multiply(const OutputBlock& block);
    Pattern pattern_of(const OutputBlock& block, const HandOff* hand_off = nullptr) const;
    void release_sums() { sums_.free(); }
    /// Waits until every buffer of L1 and L0C is free.
    void drain();
    /// Awaits the flags that are left at the end of the kernel.
    void finish() { l0_.drain(); }

private:
    /// The depths of the operand's chunk that holds `depth`.
    Span chunk_depths(const L1Blocks& tile, const Pass& pass, Elements depth) const;
    Count first_group(Span k) const;
    void release_stale_chunks(const OutputBlock& block);
    void fetch_chunks(const OutputBlock& block, Span group);
    void release_spent_chunks(const OutputBlock& block, Span group);
    SumsFrom start_sums(const OutputBlock& block, const TensorView& sums);
    void load_bias_table(const OutputBlock& block);
    void start_sums_from_bias(const OutputBlock& block, const TensorView& sums);
    void multiply_step(const OutputBlock& block, Span k, const TensorView& sums, SumsFrom start, bool last);

    AiCore& core_;
    const Soc& soc_;
    const MatmulTensors& tensors_;
    BlockShape shape_;
    LoopOptions options_;
    DType operands_ = tensors_.x1.dtype;
    L1Cache a_ =
        L1Cache::of_x1(core_, soc_, tensors_,
                       x1_buffer_bytes(soc_, shape_.a.across* shape_.m, bytes_for(shape_.a.deep* shape_.k, operands_)),
                       shape_.a.buffers);
    L1Cache b_ =
        L1Cache::of_x2(core_, soc_, tensors_, bytes_for(shape_.b.across* shape_.n* shape_.b.deep* shape_.k, operands_),
                       shape_.b.buffers);
    Queue bias_{core_,
                position::l1,
                {"L1 bias ready", "L1 bias free"},
                {sums_dtype(operands_), tensors_.has_cube_bias() && core_.chip.has_bias_table ? shape_.n : 0}};
    L0Buffers l0_{core_, soc_.l0a_bytes / 2, soc_.l0b_bytes / 2, operands_};
    Queue sums_{core_,
                position::l0c(core_.chip),
                {"L0C ready", "L0C free"},
                {sums_dtype(operands_), {shape_.m, shape_.n}},
                {.stages = options_.unit_flag ? 1 : options_.accumulators, .has_flags = !options_.unit_flag}};
    Count& half_ = core_.l0_half;
};

}  // namespace cubesim
