// The vector unit, and the scalar unit's loads. Every binary32 operation is rounded on its own.
#include <bit>

#include "base/numbers/elements.hpp"
#include "model/host/float16_rounding.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// dst[lane] = compute(a, b, lane) in every repeat. Operands are either the same bytes or disjoint.
template <class Compute>
void for_each_lane(const VectorOp& op, const CoreState& core, Compute compute) {
    vectorised(core.chip.host_isa, [op, compute, ub = core.at(Space::ub, 0)] {
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            std::byte* dst = ub + op.dst.start + repeat * op.dst.pitch;
            const std::byte* a = ub + op.a.start + repeat * op.a.pitch;
            const std::byte* b = ub + op.b.start + repeat * op.b.pitch;
#pragma omp simd
            for (Elements lane = 0; lane < op.lanes; ++lane) store(dst, lane, compute(a, b, lane));
        }
    });
}

/// dst[lane] = function(a[lane])
template <class From, class Function>
void map_lanes(const VectorOp& op, const CoreState& core, Function function) {
    for_each_lane(op, core, [function](const std::byte* a, const std::byte*, Elements lane) {
        return function(load<From>(a, lane));
    });
}

template <class Function>
void combine_lanes(const VectorOp& op, const CoreState& core, Function function) {
    for_each_lane(op, core, [function](const std::byte* a, const std::byte* b, Elements lane) {
        return function(load<float>(a, lane), load<float>(b, lane));
    });
}

void cast_lanes(const VectorOp& op, const CoreState& core) {
    const OverflowMode mode = core.chip.soc.is_310p() ? OverflowMode::saturate : core.chip.overflow;
    if (op.to == DType::float16) {
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            round_to_float16(core.chip.host_isa, core.at(Space::ub, op.dst.start + repeat * op.dst.pitch),
                             core.at(Space::ub, op.a.start + repeat * op.a.pitch), op.lanes, mode);
        }
        return;
    }
    if (op.to == DType::bfloat16)
        return map_lanes<float>(op, core, [mode](float x) { return BFloat16::round(x, mode); });
    if (op.from == DType::float16) return map_lanes<std::uint16_t>(op, core, [](auto x) { return Float16::widen(x); });
    if (op.from == DType::bfloat16)
        return map_lanes<std::uint16_t>(op, core, [](auto x) { return BFloat16::widen(x); });
    map_lanes<std::int32_t>(op, core, [](auto x) { return static_cast<float>(x); });
}

void repeat_blocks(const VectorOp& op, const CoreState& core) {
    vectorised(core.chip.host_isa, [op, ub = core.at(Space::ub, 0)] {
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            const auto block = load<std::array<std::uint32_t, floats_per_block>>(ub + op.a.start + repeat * op.a.pitch);
            for (Count i = 0; i < op.lanes / floats_per_block; ++i)
                store(ub + op.dst.start + repeat * op.dst.pitch, i, block);
        }
    });
}

}  // namespace

void execute(const VectorOp& op, CoreState& core) {
    const auto scalar_bits = static_cast<std::uint32_t>(core.scalar(op.scalar));
    const auto scalar = std::bit_cast<float>(scalar_bits);
    switch (op.opcode) {
        case VectorOpcode::cast: return cast_lanes(op, core);
        case VectorOpcode::mul: return combine_lanes(op, core, std::multiplies<>());
        case VectorOpcode::add: return combine_lanes(op, core, std::plus<>());
        case VectorOpcode::muls: return map_lanes<float>(op, core, [scalar](float x) { return x * scalar; });
        case VectorOpcode::adds: return map_lanes<float>(op, core, [scalar](float x) { return x + scalar; });
        case VectorOpcode::dup: return for_each_lane(op, core, [scalar_bits](auto...) { return scalar_bits; });
        case VectorOpcode::vcopy: return repeat_blocks(op, core);
        case VectorOpcode::brcb:
            return for_each_lane(op, core, [](const std::byte* a, const std::byte*, Elements lane) {
                return load<std::uint32_t>(a, lane / floats_per_block);
            });
    }
}

void execute(const Gather& op, CoreState& core) {
    for (Count row = 0; row < op.rows; ++row) {
        std::byte* dst = core.at(Space::ub, op.dst.start + row * op.dst.pitch);
        const std::byte* src = core.at(Space::ub, op.src.start + row * op.src.pitch);
        for (Bytes column = 0; column < op.columns; ++column) dst[column] = src[column * op.src_column_stride];
    }
}

void execute(const ScalarLoad& op, CoreState& core) {
    const std::byte* src = core.at(op.src);
    core.scalar(op.dst) = holds_scale_words(op.dtype) ? load<std::uint64_t>(src)
                                                      : std::bit_cast<std::uint32_t>(load_float(op.dtype, src));
}

}  // namespace cubesim
