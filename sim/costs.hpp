// How long each instruction takes on its own pipe, with the rest of the chip idle.
#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/instruction.hpp"
#include "model/numbers/nz_layout.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// The pipe can start its next instruction after `busy`; the results can be used `latency` later.
struct Cost {
    Cause cause;
    Cycles busy;
    Cycles latency;
};

/// What an access to global memory weighs on the paths that carry it. Aligned rows go in requests of 128 bytes or more;
/// the others take every line that they touch.
Bytes carried_bytes(const Access& access, const Soc& soc);

/// Each row asks for every line that it touches, unless the rows follow one another without a gap.
Count requested_lines(const Access& access, const Soc& soc);

/// A row that starts inside one line of L2 and runs on into the next writes two lines in part.
Count partial_lines(const Access& access, const Soc& soc);

Cost cost_of(const Copy& op, const Soc& soc);
Cost cost_of(const Nd2Nz& op, const Soc& soc);
Cost cost_of(const Fixpipe& op, const Soc& soc);

inline Cost cost_of(const Fill& op, const Soc& soc) { return {Cause::l2, op.bytes / soc.l1_load_bytes_per_cycle, 0}; }

constexpr Bytes loaded_bytes(const Load2d& op) { return op.repeat * (op.transpose ? 2 : 1) * fractal_bytes; }

inline Cost cost_of(const Load2d& op, const Soc& soc) {
    const double rate = op.dst.space == Space::l0a ? soc.l0a_bytes_per_cycle : soc.l0b_bytes_per_cycle;
    return {Cause::l1_to_l0, loaded_bytes(op) / rate, soc.l0_latency};
}

inline Cost cost_of(const Load3d& op, const Soc& soc) {
    return {Cause::l1_to_l0, soc.load3d_cycles + op.rows * op.columns / soc.l0a_bytes_per_cycle, soc.l0_latency};
}

inline Cost cost_of(const LoadTable& op, const Soc& soc) {
    return {Cause::l1_to_l0, op.bytes / soc.table_bytes_per_cycle, soc.l0_latency};
}

/// One cycle for each 16 x 32 x 16.
inline Cost cost_of(const Mmad& op, const Soc& soc) {
    const Fractals fractals =
        ceil_div(op.m, fractal_rows) * ceil_div(op.n, fractal_rows) * ceil_div(op.k, fractal_depth);
    return {Cause::cube, static_cast<Cycles>(fractals), soc.mmad_latency};
}

inline Cost cost_of(const BiasToL0c& op, const Soc& soc) {
    return {Cause::vector, op.fractals * fractal_rows * fractal_rows / soc.sums_per_cycle, soc.vector_latency};
}

inline Cost cost_of(const L0cToUb& op, const Soc& soc) {
    return {Cause::fixpipe, op.strips * op.rows * fractal_rows / soc.sums_per_cycle, soc.vector_latency};
}

inline Cost cost_of(const VectorOp& op, const Soc& soc) {
    Cycles each = reads_b(op.opcode) ? soc.two_input_repeat_cycles : 1;
    if (op.repeats > 1 && op.dst.pitch == 0) each = soc.chained_repeat_cycles;
    return {Cause::vector, vector_cycles(op) * each, soc.vector_latency};
}

inline Cost cost_of(const Gather& op, const Soc& soc) {
    return {Cause::vector, op.rows * round_up(op.columns, block_bytes) / soc.shuffle_bytes_per_cycle,
            soc.vector_latency};
}

}  // namespace cubesim
