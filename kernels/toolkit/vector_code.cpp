#include "kernels/toolkit/vector_code.hpp"

namespace cubesim {

void VectorCode::broadcast_column(Bytes dst, Bytes column, Bytes scratch, Count rows, Elements width) {
    if (rows == 1) {
        code_.sync(Pipe::vector, Pipe::scalar, "token scale in UB");
        code_.emit(ScalarLoad{Register::token, in_ub(column)});
        code_.sync(Pipe::scalar, Pipe::vector, "token scale in register");
        fill(dst, Register::token, width);
    } else {
        spread_over_blocks(scratch, column, rows);
        barrier();
        code_.emit(VectorOp{.opcode = VectorOpcode::vcopy,
                            .dst = {dst, width * float_bytes},
                            .a = {scratch, block_bytes, 0},
                            .lanes = width,
                            .repeats = rows});
    }
    barrier();
}

}  // namespace cubesim
