// From L0C to the output, in the kernels that need no vector core.
#pragma once

#include "kernels/toolkit/api/queue.hpp"
#include "kernels/toolkit/matmul/tensors.hpp"

namespace cubesim {

/// A block with more columns than the fixpipe buffer has scale words is written in parts that each take half of it.
constexpr Elements fixpipe_buffer_columns = 256;
constexpr Elements scale_table_columns(Elements block_columns) {
    return block_columns > fixpipe_buffer_columns ? fixpipe_buffer_columns / 2 : block_columns;
}

struct WriteOutOptions {
    Elements block_n = 0;
    bool unit_flag = false;
    bool adds = false;  ///< to the int32 sums that the output holds
};

class WriteOut {
public:
    WriteOut(AiCore& core, const Soc& soc, const MatmulTensors& tensors, const WriteOutOptions& options)
        : core_(core), soc_(soc), tensors_(tensors), options_(options) {}

    void begin() {
        if (!has_table_ && tensors_.has_scale_words()) core_.get_value(Register::scale, tensors_.scale);
    }
    void write(const OutputBlock& block, const TensorView& sums) {
        core_.chip.has_fixpipe ? write_to(tensors_.out_of(block, block.m), block, sums) : write_through_ub(block, sums);
    }
    /// Through the fixpipe, and to `out` in place of the block's part of the output.
    void write_to(const TensorView& out, const OutputBlock& block, const TensorView& sums);
    void drain() { words_.drain(); }

private:
    TensorView fetch_scale_words(const OutputBlock& block);
    void write_through_ub(const OutputBlock& block, const TensorView& sums);
    void store_rows(const OutputBlock& block, const TensorView& rows);
    void store_ragged_end(const TensorView& dst, const TensorView& src);

    AiCore& core_;
    const Soc& soc_;
    const MatmulTensors& tensors_;
    WriteOutOptions options_;
    bool has_table_ = tensors_.has_scale_table();
    Queue words_{core_,
                 position::l1,
                 {"L1 scales ready", "L1 scales free"},
                 {tensors_.scale.dtype, has_table_&& core_.chip.has_fixpipe ? options_.block_n : 0}};
};

/// Without a fixpipe: converts a block's sums into NZ strips in UB. `words` has a scale word for each column.
void convert_into_ub(AiCore& core, const TensorView& strips, const TensorView& sums,
                     const std::optional<TensorView>& words);

/// Zeroes this core's share of the output, for a kernel that adds to it, and waits until every core has.
void clear_output(AiCore& core, const Soc& soc, const TensorView& out, Count index, Count cores);

}  // namespace cubesim
