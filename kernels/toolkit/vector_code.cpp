#include "kernels/toolkit/vector_code.hpp"

#include <algorithm>

namespace cubesim {

void VectorCode::broadcast_column(Bytes dst, Bytes column, Bytes scratch, Count rows, Elements width,
                                  Count scratch_rows) {
    if (rows == 1) {
        code_.sync(Pipe::vector, Pipe::scalar, "token scale in UB");
        fill_through_register(dst, column, width);
        barrier();
        return;
    }
    for (Count row = 0; row < rows; row += scratch_rows) {
        const Count part = std::min(scratch_rows, rows - row);
        spread_over_blocks(scratch, column + row * float_bytes, part);
        barrier();
        code_.emit(VectorOp{.opcode = VectorOpcode::vcopy,
                            .dst = {dst + row * width * float_bytes, width * float_bytes},
                            .a = {scratch, block_bytes, 0},
                            .lanes = width,
                            .repeats = part});
        barrier();
    }
}

void VectorCode::fill_through_register(Bytes dst, Bytes value, Elements count) {
    code_.emit(ScalarLoad{Register::token, in_ub(value)});
    code_.sync(Pipe::scalar, Pipe::vector, "token scale in register");
    fill(dst, Register::token, count);
}

}  // namespace cubesim
