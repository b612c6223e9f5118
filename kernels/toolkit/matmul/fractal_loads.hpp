// From L1 to L0, for one MMAD. A fractal is 16 rows of 32 bytes.
//
// L1 holds a tile in NZ: strips that are 32 bytes wide, one after another, whose rows are those of the stored matrix.
// The cube wants fractals of 16 lines (rows of x1, columns of x2) by 32 of k, in these orders:
//
//       L1, stored as (lines, k)      L1, stored as (k, lines)         L0A               L0B
//               k ->                         lines ->                  k ->              k ->
//       lines  0 2 4                  k     [0 1] [4 5]         lines  0 1 2      lines  0 2 4
//              1 3 5                        [2 3] [6 7]                3 4 5             1 3 5
//
// A transposing load turns each bracketed square of 32 x 32 bytes into two fractals, one for each 16 of its lines.
#pragma once

#include "kernels/toolkit/assembler.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim {

/// Part of a tile in L1. `lines` and `k` count from the tile's corner.
struct L1Window {
    Bytes tile = 0;
    Elements height = 0;  ///< of the tile's strips
    bool rows_run_along_k = false;
    Span lines;
    Span k;
};

/// Without `by_load3d`, a tile stored as (lines, k) takes one LOAD2D for each 16 lines.
void load_l0a(Assembler& code, Bytes l0a, const L1Window& window, bool by_load3d = true);
void load_l0b(Assembler& code, Bytes l0b, const L1Window& window);

}  // namespace cubesim
