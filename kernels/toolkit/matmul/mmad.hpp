#pragma once

#include "kernels/toolkit/assembler.hpp"

namespace cubesim {

/// An MMAD as the vendor's library issues it. A single row is padded, which keeps the cube out of its vector mode, and
/// the cube is drained after a small product.
inline void emit_mmad(Assembler& code, Mmad mmad) {
    constexpr Fractals least_pipelined_fractals = 10;
    if (mmad.m == 1) mmad.m = fractal_rows;
    code.emit(mmad);
    if (mmad.m / fractal_rows * (mmad.n / fractal_rows) < least_pipelined_fractals) code.barrier(Pipe::cube);
}

}  // namespace cubesim
