// The calls that set the vector unit's mask, and those that are one instruction.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/numbers/elements.hpp"
#include "frontends/ascendc/runtime/vector_lanes.hpp"
#include "kernels/toolkit/span.hpp"

namespace cubesim::ascendc {
namespace {

using AscendC::RoundMode;
using LaneForm = calls::vector::Lanes::Form;

static_assert(opcode_of(calls::vector::Opcode::leaky_relu) == VectorOpcode::leaky_relu);

/// Lanes beyond a repeat's own do not count.
LaneMask mask_of(const calls::Mask& given) {
    if (given.is_bits) return {given.low, given.high};
    const auto first = [](std::uint64_t lanes) {
        return lanes >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << lanes) - 1;
    };
    return {first(given.low), given.low > 64 ? first(given.low - 64) : 0};
}

template <class Visit>
void for_each_operand(VectorOp& op, Visit visit) {
    visit(op.dst, op.result_bytes());
    if (reads_a(op.opcode)) visit(op.a, op.source_bytes());
    if (reads_b(op.opcode)) visit(op.b, op.source_bytes());
}

void apply_mask(VectorOp& op, const LaneMask& mask) {
    op.lanes = mask.end_within(lanes_per_repeat(op));
    const LaneMask first_lanes = mask_of(op.lanes);
    const LaneMask taken{mask.low & first_lanes.low, mask.high & first_lanes.high};
    if (taken != first_lanes) op.mask = taken;
}

Rounding rounding_of(RoundMode mode, const VectorOp& op) {
    using enum Rounding;
    constexpr std::array roundings{even, even, floor, ceil, away, trunc, odd};
    if (op.from == op.to && mode == RoundMode::CAST_NONE)
        throw ProgramError(
            "Cast cannot copy: within one type it rounds to whole numbers, and needs a mode. Use Adds with 0, or "
            "DataCopy");
    return cast_rounds(op.from, op.to) ? roundings.at(static_cast<std::size_t>(mode)) : even;
}

void set_up_cast(VectorOp& op, RoundMode mode, const Core& core) {
    op.rounding = rounding_of(mode, op);
    if (op.from != DType::int32 || op.to != DType::float16) return;
    if (!core.vector.deq_scale)
        core.warn(
            "a Cast from int32 to half multiplies by the scale of SetDeqScale, which this kernel has not set; 1 is "
            "assumed");
    op.scales = true;
    op.scalar = core.vector.deq_scale.value_or(1);
}

void set_scalar(VectorOp& op, std::uint64_t bits) {
    // A fill keeps every bit of a NaN or an infinity.
    if (op.form() == VectorForm::fill && !std::isfinite(value_of(op.to, bits)))
        op.to = op.from = op.to == DType::float32 ? DType::uint32 : DType::uint16;
    op.scalar =
        is_float(op.to) ? Scalar(static_cast<float>(value_of(op.to, bits))) : integer_scalar(integer_of(op.to, bits));
}

void set_up_reduction(VectorOp& op, const calls::vector::Compute& call) {
    using enum ReduceTo;
    op.reduce_to = std::array{value_index, index_value, value, index}.at(static_cast<std::size_t>(call.order));
    op.dst.pitch = call.dst.repeat_stride * op.result_bytes(lanes_per_repeat(op));
}

/// The engine must be told which bytes the offsets reach.
void emit_gather(Core& core, GatherAt op) {
    if (op.offsets + bytes_for(op.lanes, DType::uint32) > core.soc().ub_bytes)
        throw ProgramError("the {} offsets of Gather reach past the end of UB", op.lanes);
    Bytes first = std::numeric_limits<Bytes>::max();
    Bytes last = 0;
    for (Elements lane = 0; lane < op.lanes; ++lane) {
        const Bytes offset = load<std::uint32_t>(core.bytes_at(in_ub(op.offsets)), lane);
        if (op.base + offset >= core.soc().ub_bytes || (op.base + offset) % size_of(op.dtype) != 0) {
            throw ProgramError("offset {} of Gather is {}, which leads to no {} in UB: offsets count bytes", lane,
                               offset, name_of(op.dtype));
        }
        first = std::min(first, offset);
        last = std::max(last, offset);
    }
    op.first = op.base + first;
    op.bytes = last - first + size_of(op.dtype);
    core.emit(op);
}

}  // namespace

Bytes offset_in_ub(Core& core, const calls::Operand& operand) {
    const Address address = core.address_of(operand);
    if (address.space != Space::ub)
        throw ProgramError("the vector unit works in UB, and this tensor is in {}", name_of(address.space));
    return address.offset;
}

VectorOperand vector_operand(Core& core, const calls::vector::Strided& operand) {
    return {offset_in_ub(core, operand.start), operand.repeat_stride * data_block_bytes,
            operand.block_stride * data_block_bytes};
}

void count_off(VectorOp& op, Elements count) {
    op.lanes = lanes_per_repeat(op);
    op.repeats = ceil_div(count, op.lanes);
    bool has_gaps = op.form() == VectorForm::reduce;
    for_each_operand(op, [&](const VectorOperand& operand, Bytes bytes) {
        has_gaps |= operand.block_pitch != data_block_bytes || operand.pitch != bytes;
    });
    if (has_gaps && op.repeats > 1) {
        op.count = count;
    } else {
        op.lanes = count;
        op.repeats = 1;
    }
}

bool choose_lanes(VectorOp& op, const calls::vector::Lanes& lanes, VectorState& state) {
    if (lanes.form == LaneForm::given_mask)
        state.mask = state.is_counting ? LaneMask{lanes.mask.low, lanes.mask.high} : mask_of(lanes.mask);
    if (lanes.form == LaneForm::count) {
        op.lanes = lanes_per_repeat(op);
        for_each_operand(op, [](VectorOperand& operand, Bytes bytes) { operand.pitch = bytes; });
        state.mask = {};
        state.is_counting = false;
    }
    if (lanes.form == LaneForm::count || state.is_counting) {
        const auto count = static_cast<std::int32_t>(state.is_counting ? state.mask.low : lanes.mask.low);
        if (count < 0) {
            throw ProgramError("the count is {}{}", count,
                               state.is_counting ? ": after SetMaskCount, the mask is a number of elements" : "");
        }
        count_off(op, count);
    } else {
        op.repeats = lanes.repeats;
        apply_mask(op, state.mask);
    }
    // Kernels give any stride where there is no second block.
    for_each_operand(op, [](VectorOperand& operand, Bytes bytes) {
        if (bytes <= data_block_bytes) operand.block_pitch = data_block_bytes;
    });
    return op.lanes > 0 && op.repeats != 0;
}

void emit_repeats(Core& core, VectorOp op) {
    for (const Span repeats : cut(op.repeats, max_repeats)) {
        op.repeats = repeats.size;
        core.emit(op);
        for_each_operand(
            op, [&](VectorOperand& operand, Bytes /*bytes*/) { operand.start += repeats.size * operand.pitch; });
    }
}

CUBESIM_HANDLE(calls::SetMask) {
    core.vector.mask = mask_of(call.mask);
    return 0;
}

CUBESIM_HANDLE(calls::SetMaskMode) {
    core.vector.is_counting = call.mode == AscendC::MaskMode::COUNTER;
    return 0;
}

CUBESIM_HANDLE(calls::SetDeqScale) {
    core.vector.deq_scale = call.scale;
    return 0;
}

CUBESIM_HANDLE(calls::GetAccumulator) { return core.vector.accumulator; }

CUBESIM_HANDLE(calls::vector::Compute) {
    if (core.kind == CoreKind::cube) return 0;
    VectorOp op{
        .opcode = opcode_of(call.opcode), .to = dtype_of(call.dst.start), .dst = vector_operand(core, call.dst)};
    op.from = reads_a(op.opcode) ? dtype_of(call.a.start) : op.to;
    if (reads_a(op.opcode)) op.a = vector_operand(core, call.a);
    if (reads_b(op.opcode)) op.b = vector_operand(core, call.b);
    if (reads_scalar(op.opcode)) set_scalar(op, call.scalar);
    if (op.form() == VectorForm::convert) set_up_cast(op, call.rounding, core);
    if (op.form() == VectorForm::reduce) set_up_reduction(op, call);
    if (op.form() == VectorForm::spread) {
        core.vector.mask = {};
        op.a.pitch = op.source_bytes();
        op.lanes = lanes_per_repeat(op);
        op.repeats = call.lanes.repeats;
        emit_repeats(core, op);
    } else if (choose_lanes(op, call.lanes, core.vector)) {
        core.emit(op);
    }
    return 0;
}

CUBESIM_HANDLE(calls::vector::Gather) {
    if (core.kind == CoreKind::cube) return 0;
    const DType dtype = dtype_of(call.src);
    VectorOp targets{.opcode = VectorOpcode::dup, .to = dtype, .from = dtype, .dst = vector_operand(core, call.dst)};
    const Bytes base = offset_in_ub(core, call.src) + call.base;
    const Bytes offsets = offset_in_ub(core, call.offsets);
    if (!choose_lanes(targets, call.lanes, core.vector)) return 0;
    if (!targets.mask.is_full()) throw NotModelled("Gather with gaps in its mask");
    for (Count repeat = 0; repeat < targets.repeats; ++repeat) {
        emit_gather(core, {lane_offset(targets.dst, repeat, 0), base,
                           offsets + bytes_for(repeat * lanes_per_repeat(targets), DType::uint32),
                           targets.lanes_in(repeat), dtype});
    }
    return 0;
}

}  // namespace cubesim::ascendc
