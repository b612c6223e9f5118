#include "kernels/toolkit/assembler.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim {

template <class Op>
Op Assembler::take_last() {
    const Op op = std::get<Op>(batch_.back());
    batch_.pop_back();
    return op;
}

void Assembler::split_copy() {
    const Copy& last = std::get<Copy>(batch_.back());
    const bool long_gaps = std::max(last.src_pitch, last.dst_pitch) - last.bytes > longest_copy_gap;
    const bool ragged = (last.bytes | last.src_pitch | last.dst_pitch) % data_block_bytes != 0;
    const Count together = (long_gaps || ragged) && !is_byte_exact(last, chip) ? 1 : max_bursts;
    if (last.bursts > 0 && last.bursts <= together) return;
    const auto copy = take_last<Copy>();
    for (const Span bursts : cut(copy.bursts, together)) {
        Copy& part = std::get<Copy>(batch_.emplace_back(copy));
        part.dst.offset += bursts.first * copy.dst_pitch;
        part.src.offset += bursts.first * copy.src_pitch;
        part.bursts = bursts.size;
    }
}

void Assembler::split_nd2nz() {
    const auto copy = take_last<Nd2Nz>();
    for (Count row = 0; row < copy.rows; ++row) {
        Nd2Nz& part = std::get<Nd2Nz>(batch_.emplace_back(copy));
        part.dst += row * data_block_bytes;
        part.src.offset += row * copy.pitch;
        part.rows = 1;
    }
}

void Assembler::split_vector_op() {
    const auto op = take_last<VectorOp>();
    for (const Span repeats : cut(op.repeats, max_repeats)) {
        VectorOp& part = std::get<VectorOp>(batch_.emplace_back(op));
        for (VectorOperand* operand : {&part.dst, &part.a, &part.b}) operand->start += repeats.first * operand->pitch;
        part.repeats = repeats.size;
    }
}

Count Assembler::take_flag(Pipe from, Pipe to, std::string_view guards) {
    auto& in_use = flags_in_use_[from][to];
    if (in_use.all()) {
        throw ProgramError("no flag is left for '{}': all {} from {} to {} are set and not yet awaited", guards,
                           flags_per_pipe_pair, name_of(from), name_of(to));
    }
    Count id = 0;
    while (in_use[id]) ++id;
    in_use[id] = true;
    return id;
}

}  // namespace cubesim
