// From L0C to the output, in the kernels that need no vector core.
#pragma once

#include "kernels/toolkit/assembler.hpp"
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
    /// Takes the buffer for scale words from `l1`.
    WriteOut(Assembler& code, const Soc& soc, const MatmulTensors& tensors, const WriteOutOptions& options,
             Allocator& l1);

    void write(const Block& block, Bytes sums);
    void drain() { scales_.drain(); }

private:
    void write_through_fixpipe(const Block& block, Bytes sums);
    void write_through_ub(const Block& block, Bytes sums);
    void strips_to_rows(const Block& block, Bytes rows, Bytes pitch);
    void store_rows(const Block& block, Bytes rows, Bytes pitch);
    void store_ragged_end(const Address& dst, Bytes src);

    Assembler& code_;
    const Soc& soc_;
    const MatmulTensors& tensors_;
    WriteOutOptions options_;
    Conversion conversion_;
    BufferRing scales_;
};

/// 310P: converts a block's sums into NZ strips at `dst` in UB. `table` has its scale words if there is one a column.
void convert_into_ub(Assembler& code, const Block& block, Bytes sums, const Conversion& conversion, Bytes dst,
                     Bytes table);

/// Zeroes this core's share of the output, for a kernel that adds to it, and waits until every core has.
void clear_output(Assembler& code, const Soc& soc, const MatmulTensors& tensors, Count matrices, Count core,
                  Count cores);

}  // namespace cubesim
