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

void Assembler::load_blocks(Bytes ub, const Address& src, Bytes wanted, Bytes at_least) {
    const Bytes bytes = round_up(std::max(wanted, at_least), block_bytes);
    emit(Copy{.dst = in_ub(ub), .src = src, .bytes = bytes, .surplus = bytes - wanted});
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

BufferRing::BufferRing(Assembler& code, const Channel& channel, Allocator& memory, Bytes size, Count buffers,
                       Count spare)
    : code_(code),
      channel_(channel),
      size_(round_up(size, block_bytes)),
      start_(memory.take(size_ * (buffers + spare))),
      buffers_(buffers),
      spare_(spare),
      free_flags_(buffers) {}

Bytes BufferRing::acquire() {
    await_release(acquired_ % buffers_);
    return start_ + acquired_++ % (buffers_ + spare_) * size_;
}

void BufferRing::release() {
    free_flags_[released_++ % buffers_] = code_.set(channel_.consumer, channel_.producer, channel_.free);
}

void BufferRing::drain() {
    for (Count buffer = 0; buffer < buffers_; ++buffer) await_release(buffer);
}

void BufferRing::await_release(Count buffer) {
    if (const std::optional<Flag> flag = std::exchange(free_flags_[buffer], std::nullopt)) code_.wait(*flag);
}

}  // namespace cubesim
