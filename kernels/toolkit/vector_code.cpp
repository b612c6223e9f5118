#include "kernels/toolkit/vector_code.hpp"

namespace cubesim {

void VectorCode::broadcast_column(Bytes dst, Bytes column, Bytes scratch, Count rows, Elements width) {
    if (rows == 1) {
        code_.sync(Pipe::vector, Pipe::scalar, "token scale in UB");
        code_.emit(ScalarLoad{Register::token, in_ub(column)});
        code_.sync(Pipe::scalar, Pipe::vector, "token scale in register");
        fill(dst, Register::token, width);
    } else {
        code_.emit(VectorOp{.opcode = VectorOpcode::brcb,
                            .dst = {scratch, vector_lanes * float_bytes},
                            .a = {column, block_bytes},
                            .lanes = vector_lanes,
                            .repeats = ceil_div(rows, floats_per_block)});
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
