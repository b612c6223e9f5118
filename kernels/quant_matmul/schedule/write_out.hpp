// From L0C to the output, in the kernels that need no vector core.
#pragma once

#include "kernels/quant_matmul/schedule/walk.hpp"
#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

class WriteOut {
public:
    /// Takes the buffer for scale words from `l1`.
    WriteOut(Assembler& code, const KernelSetup& setup, Allocator& l1);

    void write(const Block& block, Bytes sums);
    void drain() { scales_.drain(); }

private:
    void write_through_fixpipe(const Block& block, Bytes sums);
    void write_through_ub(const Block& block, Bytes sums);
    void store_rows(const Block& block, Bytes rows, Bytes pitch);

    Assembler& code_;
    const KernelSetup& setup_;
    Conversion conversion_;
    BufferRing scales_;
};

/// 310P: converts a block's sums into NZ strips at `dst` in UB. `table` has its scale words if there is one a column.
void convert_into_ub(Assembler& code, const Block& block, Bytes sums, const Conversion& conversion, Bytes dst,
                     Bytes table);

/// Zeroes this core's share of the output, for a kernel that adds to it, and waits until every core has.
void clear_output(Assembler& code, const KernelSetup& setup, Count core);

}  // namespace cubesim
