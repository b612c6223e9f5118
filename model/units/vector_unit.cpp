// The vector unit. It applies the rows of vector_opcodes.hpp, and knows forms and types but no single opcode.
#include <utility>

#include "model/host/lane_casts.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Lanes that follow one another in the host's memory. `dst` is apart from each source, or starts where it does.
struct LaneRun {
    std::byte* dst;
    const std::byte* a;
    const std::byte* b;
    Elements lanes;
    float scalar = 0;
};

template <class Lane, class Function>
void combine_lanes(const LaneRun run, Function function) {
#pragma omp simd
    for (Elements lane = 0; lane < run.lanes; ++lane)
        store(run.dst, lane, static_cast<Lane>(function(load<Lane>(run.a, lane), load<Lane>(run.b, lane))));
}

/// Folds the upper half onto the lower until one lane is left, so that the order is the same on every host.
template <class Function>
void reduce_lanes(const LaneRun& run, Function function) {
    std::array<std::byte, 2 * repeat_bytes> left;
    std::memcpy(left.data(), run.a, run.lanes * float_bytes);
    for (Elements lanes = run.lanes; lanes > 1; lanes -= lanes / 2)
        combine_lanes<float>({left.data(), left.data(), &left[(lanes - lanes / 2) * float_bytes], lanes / 2}, function);
    std::memcpy(run.dst, left.data(), float_bytes);
}

/// The arithmetic of one row of the table, on lanes of float32, int16 or int32.
template <std::size_t Row>
void apply_row(HostIsa isa, DType dtype, const LaneRun& run) {
    constexpr VectorOpcodeRow row = vector_opcodes[Row];
    constexpr bool is_arithmetic = row.form == VectorForm::unary || row.form == VectorForm::binary ||
                                   row.form == VectorForm::with_scalar || row.form == VectorForm::reduce;
    if constexpr (is_arithmetic && row.types.contains(DType::int32)) {
        const auto function = [](std::uint32_t a, std::uint32_t b) { return vector_opcodes[Row].on_integers(a, b); };
        if (dtype == DType::int16) return vectorised(isa, [&] { combine_lanes<std::uint16_t>(run, function); });
        if (dtype == DType::int32) return vectorised(isa, [&] { combine_lanes<std::uint32_t>(run, function); });
    }
    if constexpr (is_arithmetic && row.types.contains(DType::float32)) {
        const auto function = [scalar = run.scalar](float a, float b) {
            constexpr auto on_floats = vector_opcodes[Row].on_floats;
            return with_device_nan(on_floats(a, vector_opcodes[Row].form == VectorForm::with_scalar ? scalar : b));
        };
        if constexpr (row.form == VectorForm::reduce) {
            vectorised(isa, [&] { reduce_lanes(run, function); });
        } else {
            vectorised(isa, [&] { combine_lanes<float>(run, function); });
        }
    }
}

constexpr auto row_effects = []<std::size_t... Rows>(std::index_sequence<Rows...>) {
    return std::array{&apply_row<Rows>...};
}(std::make_index_sequence<vector_opcodes.size()>());

/// Takes one instruction through its repeats. Operands whose blocks lie apart, and float16 lanes, go through scratch.
class VectorUnit {
public:
    VectorUnit(const VectorOp& op, CoreState& core)
        : op_(op), core_(core), form_(row_of(op.opcode).form), isa_(core.chip.host_isa), mode_(core.cast_overflow()) {
        if (!reads_scalar(op.opcode)) return;
        const float value = core.value_of(op.scalar);
        narrow_lanes(isa_, scalar_lane_.data(), op.to, reinterpret_cast<const std::byte*>(&value), 1, Rounding::even,
                     mode_);
        widen_lanes(isa_, reinterpret_cast<std::byte*>(&scalar_), scalar_lane_.data(), op.to, 1);
    }

    void run_repeat(Count repeat) {
        const bool in_place = op_.dst.block_pitch == block_bytes;
        std::byte* dst = in_place ? block_of(op_.dst, repeat, 0) : scratch(Slot::dst);
        const std::byte* a = reads_a(op_.opcode) ? packed(op_.a, repeat, Slot::a) : nullptr;
        const std::byte* b = reads_b(op_.opcode) ? packed(op_.b, repeat, Slot::b) : a;
        compute({dst, a, b, op_.lanes, scalar_});
        for (Bytes done = 0, bytes = op_.result_bytes(); !in_place && done < bytes; done += block_bytes)
            std::memcpy(block_of(op_.dst, repeat, done), dst + done, std::min(block_bytes, bytes - done));
    }

private:
    enum class Slot : std::uint8_t { dst, a, b, wide_a, wide_b, count };

    std::byte* block_of(const VectorOperand& operand, Count repeat, Bytes index) const {
        return core_.at(Space::ub, lane_offset(operand, repeat, index));
    }

    std::byte* scratch(Slot slot) {
        const Bytes each = round_up(op_.lanes * float_bytes, repeat_bytes);
        const Bytes needed = each * static_cast<Count>(Slot::count);
        if (core_.vector_scratch.size() < needed) core_.vector_scratch = ByteBuffer(needed);
        return core_.vector_scratch.data() + each * static_cast<Count>(slot);
    }

    const std::byte* packed(const VectorOperand& operand, Count repeat, Slot slot) {
        const std::byte* block = block_of(operand, repeat, 0);
        if (operand.block_pitch == block_bytes) return block;
        std::byte* lanes = scratch(slot);
        const Bytes bytes = op_.source_bytes();
        Bytes done = 0;
        for (; done + block_bytes <= bytes; done += block_bytes)
            std::memcpy(lanes + done, block + done / block_bytes * operand.block_pitch, block_bytes);
        if (done < bytes) std::memcpy(lanes + done, block_of(operand, repeat, done), bytes - done);
        return lanes;
    }

    std::byte* widened(const std::byte* lanes, Slot slot) {
        widen_lanes(isa_, scratch(slot), lanes, op_.from, op_.lanes);
        return scratch(slot);
    }

    void compute(const LaneRun& run) {
        const Bytes size = size_of(op_.to);
        switch (form_) {
            case VectorForm::convert: return convert(run);
            case VectorForm::fill: return fill(run.dst, scalar_lane_.data(), run.lanes);
            case VectorForm::copy: std::memmove(run.dst, run.a, run.lanes * size); return;
            case VectorForm::spread:
                for (Count block = 0; block < repeat_bytes / block_bytes; ++block)
                    fill(run.dst + block * block_bytes, run.a + block * size, block_bytes / size);
                return;
            default: return calculate(run);
        }
    }

    void convert(const LaneRun& run) {
        if (op_.to == DType::float32) return widen_lanes(isa_, run.dst, run.a, op_.from, run.lanes);
        const std::byte* floats = op_.from == DType::float32 ? run.a : widened(run.a, Slot::wide_a);
        // An integer that is too large for float16 saturates in either mode.
        narrow_lanes(isa_, run.dst, op_.to, floats, run.lanes, op_.rounding,
                     is_float(op_.from) ? mode_ : OverflowMode::saturate);
    }

    void fill(std::byte* dst, const std::byte* lane, Elements lanes) const {
        const auto fill_with = [&](auto value) {
            vectorised(isa_, [=] {
                for (Elements i = 0; i < lanes; ++i) store(dst, i, value);
            });
        };
        if (size_of(op_.to) == 2) return fill_with(load<std::uint16_t>(lane));
        fill_with(load<std::uint32_t>(lane));
    }

    void calculate(const LaneRun& run) {
        const auto effect = row_effects[static_cast<std::size_t>(op_.opcode)];
        if (op_.to != DType::float16) return effect(isa_, op_.to, run);
        std::byte* floats = widened(run.a, Slot::wide_a);
        const std::byte* b = reads_b(op_.opcode) ? widened(run.b, Slot::wide_b) : floats;
        effect(isa_, DType::float32, {floats, floats, b, run.lanes, run.scalar});
        round_to_float16(isa_, run.dst, floats, form_ == VectorForm::reduce ? 1 : run.lanes, mode_);
    }

    const VectorOp& op_;
    CoreState& core_;
    VectorForm form_;
    HostIsa isa_;
    OverflowMode mode_;
    std::array<std::byte, float_bytes> scalar_lane_{};
    float scalar_ = 0;
};

}  // namespace

void execute(const VectorOp& op, CoreState& core) {
    VectorUnit unit(op, core);
    for (Count repeat = 0; repeat < op.repeats; ++repeat) unit.run_repeat(repeat);
}

void execute(const Gather& op, CoreState& core) {
    for (Count row = 0; row < op.rows; ++row) {
        std::byte* dst = core.at(Space::ub, op.dst.start + row * op.dst.pitch);
        const std::byte* src = core.at(Space::ub, op.src.start + row * op.src.pitch);
        for (Bytes column = 0; column < op.columns; ++column) dst[column] = src[column * op.src_column_stride];
    }
}

}  // namespace cubesim
