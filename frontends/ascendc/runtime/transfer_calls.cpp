// DataCopy and its kin, as instructions.
#include <fmt/format.h>

#include "frontends/ascendc/runtime/core.hpp"

namespace cubesim::ascendc {
namespace {

using AscendC::Hardware;

/// What a DataCopy counts its length and its target's gaps in.
Bytes copy_unit_of(Hardware dst) {
    return dst == Hardware::BIAS ? bias_table_unit : dst == Hardware::FIXBUF ? fixpipe_buffer_unit : data_block_bytes;
}

[[noreturn]] void refuse_path(std::string_view call, const calls::Operand& dst, const calls::Operand& src) {
    throw NotModelled("{} from {} to {}", call, name_of(space_of(src.memory)), name_of(space_of(dst.memory)));
}

void emit_copy(Core& core, Copy copy, const calls::Operand& dst, const calls::Operand& src) {
    copy.dst = core.address_of(dst);
    copy.src = core.address_of(src);
    copy.bypass_l2 = src.bypass_l2;
    if (copy.bursts == 1) copy.dst_pitch = copy.src_pitch = 0;
    if (copy.dst.space == Space::gm && core.atomic_add) {
        copy.atomic = true;
        copy.atomic_type = *core.atomic_add;
    }
    core.emit(copy);
}

void load_tables(Core& core, const calls::CopyBlocks& call) {
    const bool widens = call.dst.memory == Hardware::BIAS && dtype_of(call.src) == DType::float16;
    if (call.dst.memory == Hardware::BIAS && !widens && size_of(dtype_of(call.src)) != sum_bytes)
        throw NotModelled("a bias of {}", name_of(dtype_of(call.src)));
    const Bytes unit = copy_unit_of(call.dst.memory);
    const Bytes read = call.params.blockLen * unit;
    const Bytes written = widens ? 2 * read : read;
    const Address dst = core.address_of(call.dst);
    const Bytes src = core.address_of(call.src).offset;
    for (Count burst = 0; burst < call.params.blockCount; ++burst) {
        core.emit(LoadTable{dst.space, src + burst * (read + call.params.srcStride * data_block_bytes), written,
                            dst.offset + burst * (written + call.params.dstStride * unit), widens});
    }
}

void copy_blocks(Core& core, const calls::CopyBlocks& call) {
    using enum Hardware;
    const auto& [dst, src, params] = call;
    if (params.blockCount == 0 || params.blockLen == 0) return;
    const bool leaves_core = (src.memory == UB && dst.memory == L1) || (src.memory == L0C && dst.memory == UB);
    if (leaves_core) refuse_path("DataCopy", dst, src);
    if (!core.has(dst) || !core.has(src)) return;
    if (src.memory == L1 && (dst.memory == BIAS || dst.memory == FIXBUF)) return load_tables(core, call);
    const auto is_staged = [](Hardware memory) { return memory == UB || memory == L1; };
    const bool has_path = src.memory == GM
                              ? is_staged(dst.memory)
                              : (is_staged(src.memory) && dst.memory == GM) || (src.memory == UB && dst.memory == UB);
    if (!has_path) refuse_path("DataCopy", dst, src);
    if (dst.type != src.type) throw NotModelled("DataCopy between two types");
    const Bytes bytes = params.blockLen * data_block_bytes;
    const Copy copy{.bursts = params.blockCount,
                    .bytes = bytes,
                    .dst_pitch = bytes + params.dstStride * data_block_bytes,
                    .src_pitch = bytes + params.srcStride * data_block_bytes};
    emit_copy(core, copy, dst, src);
}

/// The four bytes that repeat in padding of this value.
std::int64_t padding_pattern(std::uint64_t value, DType dtype) {
    switch (size_of(dtype)) {
        case 1: return static_cast<std::int64_t>((value & 0xFF) * 0x01010101);
        case 2: return static_cast<std::int64_t>((value & 0xFFFF) * 0x00010001);
        case 8:
            if (value != 0) throw ProgramError("DataCopyPad pads elements of 8 bytes only with 0");
            return 0;
        default: return static_cast<std::int64_t>(value & UINT32_MAX);
    }
}

}  // namespace

CUBESIM_HANDLE(calls::CopyBlocks) {
    copy_blocks(core, call);
    return 0;
}

CUBESIM_HANDLE(calls::CopyElements) {
    const Bytes bytes = bytes_for(call.count, dtype_of(call.src));
    const Bytes unit = copy_unit_of(call.dst.memory);
    if (bytes % unit != 0 && core.has(call.dst) && core.has(call.src)) {
        core.warn(
            fmt::format("DataCopy moves whole blocks of {} bytes, so it drops the last {} of these {}; "
                        "DataCopyPad moves any number",
                        unit, bytes % unit, bytes));
    }
    copy_blocks(core, {call.dst, call.src, {1, static_cast<std::uint16_t>(bytes / unit), 0, 0}});
    return 0;
}

CUBESIM_HANDLE(calls::CopyBytes) {
    const auto& [dst, src, params, padding] = call;
    if (params.blockCount == 0 || params.blockLen == 0 || !core.has(dst) || !core.has(src)) return 0;
    const bool loads = src.memory == Hardware::GM;
    if (space_of(loads ? dst.memory : src.memory) != Space::ub) refuse_path("DataCopyPad", dst, src);
    const Bytes left = bytes_for(padding.leftPadding, dtype_of(dst));
    const Bytes right = bytes_for(padding.rightPadding, dtype_of(dst));
    if (std::max(left, right) > data_block_bytes)
        throw ProgramError("DataCopyPad pads at most {} bytes on each side, and not {}", data_block_bytes,
                           std::max(left, right));
    const Bytes bytes = params.blockLen;
    const Bytes in_ub = round_up(left + bytes + right, data_block_bytes);
    Copy copy{.bursts = params.blockCount,
              .bytes = bytes,
              .dst_pitch = loads ? in_ub + params.dstStride * data_block_bytes : bytes + params.dstStride,
              .src_pitch = loads ? bytes + params.srcStride : in_ub + params.srcStride * data_block_bytes,
              .left_padding = static_cast<std::uint8_t>(left),
              .right_padding = static_cast<std::uint8_t>(right)};
    if (loads && in_ub > bytes) copy.filler = padding.isPad && left + right > 0 ? Filler::pattern : Filler::junk;
    if (copy.filler == Filler::pattern) copy.pattern = padding_pattern(padding.paddingValue, dtype_of(dst));
    emit_copy(core, copy, dst, src);
    return 0;
}

CUBESIM_HANDLE(calls::CopyToNz) {
    const auto& [dst, src, params] = call;
    if (params.ndNum == 0 || params.nValue == 0 || params.dValue == 0 || !core.has(dst)) return 0;
    if (space_of(dst.memory) != Space::l1) refuse_path("DataCopy with Nd2NzParams", dst, src);
    const DType dtype = dtype_of(src);
    Nd2Nz first{.dst = core.address_of(dst).offset,
                .src = core.address_of(src),
                .rows = params.nValue,
                .row_bytes = bytes_for(params.dValue, dtype),
                .pitch = bytes_for(params.srcDValue, dtype),
                .height = params.dstNzC0Stride,
                .bypass_l2 = src.bypass_l2,
                .row_stride = params.nValue == 1 ? 1 : params.dstNzNStride};
    if (first.strips() == 1) first.height = std::max(first.height, first.rows);
    // The engine's pitch has as many bits for bytes as a device's has for elements.
    const Count parts = first.pitch > longest_nd2nz_pitch ? std::exchange(first.rows, 1) : 1;
    for (Count matrix = 0; matrix < params.ndNum; ++matrix) {
        for (Count row = 0; row < parts; ++row) {
            Nd2Nz copy = first;
            copy.dst += bytes_for(matrix * params.dstNzMatrixStride, dtype) + row * first.row_stride * data_block_bytes;
            copy.src.offset += bytes_for(matrix * params.srcNdMatrixStride, dtype) + row * first.pitch;
            core.emit(copy);
        }
    }
    return 0;
}

CUBESIM_HANDLE(calls::FillBlocks) {
    const auto& [repeats, blocks, gap, value] = call.params;
    if (repeats == 0 || blocks == 0 || !core.has(call.dst)) return 0;
    const Address dst = core.address_of(call.dst);
    if (dst.space != Space::l1 || value != 0) throw NotModelled("InitConstValue of anything but zeros in L1");
    const Count parts = gap == 0 ? 1 : repeats;
    for (Count part = 0; part < parts; ++part)
        core.emit(
            Fill{dst.offset + part * (blocks + gap) * data_block_bytes, repeats / parts * blocks * data_block_bytes});
    return 0;
}

CUBESIM_HANDLE(calls::SetAtomic) {
    core.atomic_add = call.adds ? std::optional(dtype_of(call.type)) : std::nullopt;
    return 0;
}

}  // namespace cubesim::ascendc
