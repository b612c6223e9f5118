// The scalar unit's reads and writes, and what a core knows of itself.
#include <algorithm>
#include <cstring>

#include "frontends/ascendc/runtime/running_launch.hpp"

namespace cubesim::ascendc {
namespace {

/// A core that polls global memory lets the others run after so many reads.
constexpr Count scalar_reads_per_turn = 64;

/// One that no other call reads.
constexpr Register value_register = numbered_register(3);

/// Elements move as integers, so that every bit stays as it is.
DType carrier_of(const calls::Operand& operand) {
    switch (size_of(dtype_of(operand))) {
        case 1: return DType::int8;
        case 2: return DType::int16;
        case 4: return DType::int32;
        default: return DType::int64;
    }
}

Address scalar_address(Core& core, const calls::Operand& operand) {
    const Address address = core.address_of(operand);
    if (address.space != Space::gm && address.space != Space::ub)
        throw ProgramError("the scalar unit reaches only GM and UB, and this tensor is in {}", name_of(address.space));
    return address;
}

}  // namespace

CUBESIM_HANDLE(calls::GetValue) {
    if (!core.has(call.src)) return 0;
    const Address src = scalar_address(core, call.src);
    core.emit(ScalarLoad{value_register, src, carrier_of(call.src)});
    std::uint64_t bits = 0;
    std::memcpy(&bits, core.bytes_at(src), size_of(carrier_of(call.src)));
    if (src.space == Space::gm && ++core.scalar_reads % scalar_reads_per_turn == 0) core.fiber().pause();
    return bits;
}

CUBESIM_HANDLE(calls::SetValue) {
    if (core.has(call.dst))
        core.emit(ScalarStore{scalar_address(core, call.dst), Scalar::of_bits(call.bits), carrier_of(call.dst)});
    return 0;
}

CUBESIM_HANDLE(calls::FlushCache) {
    core.emit(ScalarFlush{call.all ? std::nullopt : std::optional(core.address_of(call.line))});
    return 0;
}

CUBESIM_HANDLE(calls::ReadTiling) {
    core.launch.memory.read(call.dst, device::number_of(call.src), static_cast<Bytes>(call.bytes), core.line);
    return 0;
}

CUBESIM_HANDLE(calls::Ask) {
    const Launch& launch = core.launch.shape();
    const Count sub_blocks = std::ranges::count(launch.members, core.kind);
    const Count sub_block = std::max<Count>(static_cast<Count>(core.member) - 1, 0);
    switch (call.question) {
        case calls::Question::groups: return launch.groups;
        case calls::Question::block: return core.group * sub_blocks + sub_block;
        case calls::Question::sub_block: return sub_block;
        case calls::Question::sub_blocks: return sub_blocks;
        case calls::Question::pipe_slot: break;
    }
    return device::number_of(static_cast<const void*>(&core.pipe.latest_pipe));
}

CUBESIM_HANDLE(calls::InitSocState) {
    core.vector = {};
    core.atomic_add.reset();
    return 0;
}

CUBESIM_HANDLE(calls::Refuse) { throw NotModelled("{}", call.what); }

}  // namespace cubesim::ascendc
