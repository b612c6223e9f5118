#include "kernels/toolkit/assembler.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "model/isa/instruction.hpp"

namespace cubesim {

void Assembler::emit(const Copy& copy) {
    const bool long_gaps = std::max(copy.src_pitch, copy.dst_pitch) - copy.bytes > longest_copy_gap;
    const bool ragged = (copy.bytes | copy.src_pitch | copy.dst_pitch) % block_bytes != 0;
    const Count together = (long_gaps || ragged) && !is_byte_exact(copy, family_) ? 1 : most_bursts;
    for (Count first = 0; first < copy.bursts; first += together) {
        Copy& part = std::get<Copy>(batch_.emplace_back(copy));
        part.dst.offset += first * copy.dst_pitch;
        part.src.offset += first * copy.src_pitch;
        part.bursts = std::min(together, copy.bursts - first);
    }
}

void Assembler::emit(const Nd2Nz& copy, Bytes longest_pitch) {
    const Count together = copy.pitch <= longest_pitch ? copy.rows : 1;
    for (Count first = 0; first < copy.rows; first += together) {
        Nd2Nz& part = std::get<Nd2Nz>(batch_.emplace_back(copy));
        part.dst += first * block_bytes;
        part.src.offset += first * copy.pitch;
        part.rows = together;
    }
}

void Assembler::emit(const VectorOp& op) {
    for (Count first = 0; first < op.repeats; first += most_repeats) {
        VectorOp& part = std::get<VectorOp>(batch_.emplace_back(op));
        for (VectorOperand* operand : {&part.dst, &part.a, &part.b}) operand->start += first * operand->pitch;
        part.repeats = std::min(most_repeats, op.repeats - first);
    }
}

Flag Assembler::set(Pipe from, Pipe to, std::string_view guards) {
    Flag flag{from, to, 0, guards};
    if (flags_in_use_[from][to].all()) {
        throw ProgramError("no flag is left for '{}': all {} from {} to {} are set and not yet awaited", guards,
                           flags_per_pipe_pair, name_of(from), name_of(to));
    }
    while (flags_in_use_[from][to].test(flag.id)) ++flag.id;
    flags_in_use_[from][to].set(flag.id);
    emit(SetFlag{flag});
    return flag;
}

void Assembler::wait(const Flag& flag) {
    flags_in_use_[flag.from][flag.to].reset(flag.id);
    emit(WaitFlag{flag});
}

}  // namespace cubesim
