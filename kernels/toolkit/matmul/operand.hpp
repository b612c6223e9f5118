// How x1 and x2 get from global memory into L1, where they lie in NZ strips.
#pragma once

#include "kernels/toolkit/api/queue.hpp"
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
inline Bytes ub_half_bytes(const Soc& soc) { return round_down(soc.ub_bytes / 2, data_block_bytes); }
inline TensorView ub_half(const Soc& soc, Count half, DType dtype) {
    return TensorView::at(in_ub(half * ub_half_bytes(soc)), {dtype, ub_half_bytes(soc) / size_of(dtype)});
}

/// Rows that are 512 bytes long would meet in one bank of UB, so they get a block of padding.
constexpr Bytes ub_row_pitch(Bytes width) { return width == 512 ? width + data_block_bytes : width; }

/// Rows that are this long are too far apart for the repeats of one vector instruction.
constexpr Bytes longest_strided_row = 1024;

/// One buffer of x1 in L1. Where rows pass through UB, those that are a multiple of 512 bytes get a block more.
inline Bytes x1_buffer_bytes(const Soc& soc, Elements rows, Bytes width) {
    return rows * (!capabilities_of(soc).has_nd2nz && width % 512 == 0 ? width + data_block_bytes : width);
}

/// One operand's buffers in L1, and which chunk they hold.
class L1Cache {
public:
    static L1Cache of_x1(AiCore& core, const Soc& soc, const MatmulTensors& tensors, Bytes size, Count stages) {
        return {core, soc, tensors.x1, tensors.max_pitch, {"L1 A ready", "L1 A free"}, size, stages};
    }
    static L1Cache of_x2(AiCore& core, const Soc& soc, const MatmulTensors& tensors, Bytes size, Count stages) {
        return {core, soc, tensors.x2.transpose(), tensors.max_pitch, {"L1 B ready", "L1 B free"}, size, stages};
    }

    /// For the Norm scheduler: the first `chunks` of each pass go side by side into one more buffer, the head.
    void reserve_head(Count chunks);
    /// The head is released only now, so the pass's first load waits for every L0 load of the one before.
    void restart_head(bool was_used);

    /// Loads the chunk, unless one is held already, and waits for it.
    void fetch(const Chunk& chunk);
    /// The two halves of a fetch() that does load.
    void hold(const Chunk& chunk);
    void await() {
        if (!held_->is_in_head) queue_.deque();
    }
    /// Starts to load the chunk that the next fetch() will ask for.
    void prefetch(const Chunk& chunk);
    /// Of the chunk that is held, as (lines, k).
    TensorView window(Span lines, Span k) const {
        const Chunk& chunk = held_->chunk;
        const TensorView tile{.origin = in_l1(held_->offset),
                              .pitch = data_block_bytes,
                              .height = held_->height,
                              .dtype = stored_.dtype,
                              .transposed = along_k_};
        return tile.slice({lines.first - chunk.lines.first, lines.size}, {k.first - chunk.k.first, k.size});
    }
    void release();
    void release_unless(const Chunk& wanted);
    /// Releases what is held, and waits for every buffer.
    void drain() {
        release();
        queue_.drain();
    }

private:
    struct Loaded {
        Chunk chunk;
        Bytes offset;
        Count height;
        bool is_in_head;
    };

    /// `operand` is (lines, k).
    L1Cache(AiCore& core, const Soc& soc, const TensorView& operand, Bytes max_pitch, const FlagNames& names,
            Bytes size, Count stages);

    void copy_through_ub(const TensorView& tile, const TensorView& src);
    void zero_padding(const TensorView& rows, const TensorView& src);

    AiCore& core_;
    const Soc& soc_;
    TensorView stored_;
    bool along_k_;  ///< its stored rows run along k, so the load into L0 transposes them
    Bytes max_pitch_;
    bool through_ub_ = !stored_.is_nz() && !core_.chip.has_nd2nz;
    Queue queue_;
    TensorView head_;  ///< its first chunk
    Count head_chunks_ = 0;
    Count head_filled_ = 0;
    std::optional<Loaded> held_;
    std::optional<Loaded> on_its_way_;
};

}  // namespace cubesim
