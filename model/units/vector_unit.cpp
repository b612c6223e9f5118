// The vector unit. It applies the rows of vector_opcodes.hpp, and knows forms and types but no single opcode.
#include "base/error.hpp"
#include "base/numbers/elements.hpp"
#include "model/host/lane_casts.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

template <class Value>
void store_repeatedly(std::byte* dst, Value value, Count count) {
    for (Count i = 0; i < count; ++i) store(dst, i, value);
}

/// Takes one instruction through its repeats. Operands whose blocks lie apart, and float16 lanes, go through scratch.
class VectorUnit {
public:
    VectorUnit(const VectorOp& op, CoreState& core)
        : op_(op), core_(core), form_(row_of(op.opcode).form), isa_(core.chip.host_isa), mode_(core.cast_overflow()) {
        if (!op.takes_scalar()) return;
        scalar_lane_ = element_bits(op.to, op.scalar, core);
        scalar_ = op.to == DType::float16 ? std::bit_cast<std::uint32_t>(Float16::widen(scalar_lane_)) : scalar_lane_;
    }

    /// The rule: each repeat in turn gathers its sources' blocks, computes its lanes, and scatters the results.
    void run_repeats() {
        const bool in_place = op_.dst.block_pitch == data_block_bytes && op_.mask.is_full();
        for (Count repeat = 0; repeat < op_.repeats; ++repeat) {
            lanes_ = op_.lanes_in(repeat);
            std::byte* dst = in_place ? block_of(op_.dst, repeat, 0) : scratch(Slot::dst);
            const std::byte* a = reads_a(op_.opcode) ? packed(op_.a, repeat, Slot::a) : nullptr;
            const std::byte* b = reads_b(op_.opcode) ? packed(op_.b, repeat, Slot::b) : a;
            if (op_.reduce_to == ReduceTo::total) {
                add_to_total({scratch(Slot::dst), a, b, lanes_}, repeat);
                continue;
            }
            compute({dst, a, b, lanes_});
            if (!in_place) scatter(dst, repeat);
        }
    }

    /// The same for lanes that lie together, in runs of any length.
    void run(LaneRuns runs) {
        runs.scalar = scalar_;
        if (is_arithmetic(form_) && op_.to != DType::float16 && row_of(op_.opcode).over == ReduceOver::repeat)
            return apply_opcode(op_.opcode, isa_, op_.to, runs);
        const auto [dst, a, b, lanes] = runs.first;
        lanes_ = lanes;
        for (Count i = 0; i < runs.repeats; ++i)
            compute({dst + i * runs.dst_pitch, a + i * runs.a_pitch, b + i * runs.b_pitch, lanes});
    }

    /// Returns false unless the instruction's repeats are such runs, or copies of one block.
    bool run_fast() {
        if (op_.dst.block_pitch != data_block_bytes || !op_.is_regular() || op_.reduce_to != ReduceTo::value)
            return false;
        const VectorOperand& a = reads_a(op_.opcode) ? op_.a : op_.dst;
        const VectorOperand& b = reads_b(op_.opcode) ? op_.b : a;
        if (a.block_pitch == data_block_bytes && b.block_pitch == data_block_bytes) {
            run({{block_of(op_.dst, 0, 0), block_of(a, 0, 0), block_of(b, 0, 0), op_.lanes},
                 op_.repeats,
                 op_.dst.pitch,
                 a.pitch,
                 b.pitch});
            return true;
        }
        if (form_ != VectorForm::copy || op_.a.block_pitch != 0 || op_.result_bytes() % data_block_bytes != 0)
            return false;
        for (Count repeat = 0; repeat < op_.repeats; ++repeat)
            fill_with(block_of(op_.dst, repeat, 0), load<Block>(block_of(op_.a, repeat, 0)),
                      op_.result_bytes() / data_block_bytes);
        return true;
    }

private:
    enum class Slot : std::uint8_t { dst, a, b, wide_a, wide_b, count };
    using Block = std::array<std::uint64_t, data_block_bytes / sizeof(std::uint64_t)>;

    std::byte* block_of(const VectorOperand& operand, Count repeat, Bytes index) const {
        return core_.at(Space::ub, lane_offset(operand, repeat, index));
    }

    std::byte* scratch(Slot slot) {
        const Bytes each = round_up(bytes_for(std::max(op_.lanes, lanes_), DType::int64), repeat_bytes);
        const Bytes needed = each * static_cast<Count>(Slot::count);
        if (core_.vector_scratch.size() < needed) core_.vector_scratch = ByteBuffer(needed);
        return core_.vector_scratch.data() + each * static_cast<Count>(slot);
    }

    const std::byte* packed(const VectorOperand& operand, Count repeat, Slot slot) {
        const std::byte* block = block_of(operand, repeat, 0);
        if (operand.block_pitch == data_block_bytes) return block;
        std::byte* lanes = scratch(slot);
        const Bytes bytes = bytes_for(lanes_, op_.from);
        Bytes done = 0;
        for (; done + data_block_bytes <= bytes; done += data_block_bytes)
            std::memcpy(lanes + done, block + done / data_block_bytes * operand.block_pitch, data_block_bytes);
        if (done < bytes) std::memcpy(lanes + done, block_of(operand, repeat, done), bytes - done);
        return lanes;
    }

    void scatter(const std::byte* results, Count repeat) const {
        if (op_.mask.is_full()) {
            for (Bytes done = 0, bytes = op_.result_bytes(lanes_); done < bytes; done += data_block_bytes)
                std::memcpy(block_of(op_.dst, repeat, done), results + done, std::min(data_block_bytes, bytes - done));
            return;
        }
        const Bytes size = op_.result_bytes(1);
        for (Elements lane = 0; lane < lanes_; ++lane) {
            const Bytes first = op_.result_bytes(lane + 1) - size;
            if (op_.mask.has(lane)) std::memcpy(block_of(op_.dst, repeat, first), results + first, size);
        }
    }

    std::byte* widened(const std::byte* lanes, Slot slot) {
        widen_lanes(isa_, scratch(slot), lanes, op_.from, lanes_);
        return scratch(slot);
    }

    void compute(const LaneRun& run) {
        const Bytes size = size_of(op_.to);
        switch (form_) {
            case VectorForm::convert: return convert(run);
            case VectorForm::reduce: return reduce(run);
            case VectorForm::fill: return fill(run.dst, reinterpret_cast<const std::byte*>(&scalar_lane_), run.lanes);
            case VectorForm::copy: std::memmove(run.dst, run.a, run.lanes * size); return;
            case VectorForm::spread: return size == 2 ? spread<std::uint16_t>(run) : spread<std::uint32_t>(run);
            default: return calculate(run);
        }
    }

    void convert(const LaneRun& run) {
        using enum DType;
        if (op_.from == int64 || op_.to == int64 ||
            (op_.from == int32 && (op_.to == int16 || op_.rounding != Rounding::even)))
            return cast_wide_lanes(run.dst, op_.to, run.a, op_.from, run.lanes, op_.rounding);
        if (op_.to == op_.from) return round_to_whole_floats(isa_, run.dst, run.a, run.lanes, op_.rounding);
        if (op_.to == float32) return widen_lanes(isa_, run.dst, run.a, op_.from, run.lanes);
        const std::byte* floats = op_.from == float32 ? run.a : widened(run.a, Slot::wide_a);
        if (op_.scales) {
            apply_opcode(VectorOpcode::muls, isa_, float32,
                         {.first = {scratch(Slot::wide_a), floats, floats, run.lanes}, .scalar = scalar_});
        }
        // An integer that is too large for float16 saturates in either mode.
        narrow_lanes(isa_, run.dst, op_.to, floats, run.lanes, op_.rounding,
                     is_float(op_.from) ? mode_ : OverflowMode::saturate);
    }

    template <class Value>
    void fill_with(std::byte* dst, Value value, Count count) const {
        vectorised(isa_, [=] { store_repeatedly(dst, value, count); });
    }

    void fill(std::byte* dst, const std::byte* lane, Elements lanes) const {
        if (size_of(op_.to) == 2) return fill_with(dst, load<std::uint16_t>(lane), lanes);
        fill_with(dst, load<std::uint32_t>(lane), lanes);
    }

    template <class Lane>
    static void spread(const LaneRun& run) {
        for (Count block = 0; block < blocks_per_repeat; ++block)
            store_repeatedly(run.dst + block * data_block_bytes, load<Lane>(run.a, block),
                             data_block_bytes / sizeof(Lane));
    }

    void calculate(const LaneRun& run) {
        if (op_.to != DType::float16) return apply_opcode(op_.opcode, isa_, op_.to, {.first = run, .scalar = scalar_});
        std::byte* floats = widened(run.a, Slot::wide_a);
        const std::byte* b = reads_b(op_.opcode) ? widened(run.b, Slot::wide_b) : floats;
        apply_opcode(op_.opcode, isa_, op_.to, {.first = {floats, floats, b, run.lanes}, .scalar = scalar_});
        round_to_float16(isa_, run.dst, floats, run.lanes, mode_);
    }

    /// Returns the results as floats, and leaves the lanes as floats in Slot::wide_a.
    std::byte* reduced_floats(const LaneRun& run) {
        const Elements each = std::min(op_.lanes_per_result(), run.lanes);
        const Count results = ceil_div(run.lanes, each);
        std::byte* floats = widened(run.a, Slot::wide_a);
        for (Elements lane = op_.mask.is_full() ? run.lanes : 0; lane < results * each; ++lane) {
            if (lane >= run.lanes || !op_.mask.has(lane)) store(floats, lane, row_of(op_.opcode).identity);
        }
        std::byte* values = scratch(Slot::wide_b);
        apply_opcode(op_.opcode, isa_, op_.to,
                     {{values, floats, floats, each}, results, float_bytes, each * float_bytes});
        return values;
    }

    void reduce(const LaneRun& run) {
        const std::byte* values = reduced_floats(run);
        if (op_.reduce_to != ReduceTo::index) {
            narrow_lanes(isa_, run.dst + (op_.reduce_to == ReduceTo::index_value ? size_of(op_.to) : 0), op_.to, values,
                         ceil_div(run.lanes, op_.lanes_per_result()), Rounding::even, mode_);
        }
        if (op_.reduce_to == ReduceTo::value) return;
        const std::byte* floats = scratch(Slot::wide_a);
        const auto has_value = [&](Elements lane) {
            const auto value = load<float>(floats, lane);
            return op_.mask.has(lane) && (value == load<float>(values) || std::isnan(value));
        };
        Elements index = 0;
        while (!has_value(index)) ++index;
        store_bits(op_.to, run.dst, op_.reduce_to == ReduceTo::value_index ? 1 : 0, index);
    }

    void add_to_total(const LaneRun& run, Count repeat) {
        total_ = with_device_nan(total_ + load<float>(reduced_floats(run)));
        if (op_.to == DType::float16) total_ = as_partial_sum(total_);
        if (repeat == op_.repeats - 1)
            store_bits(op_.to, block_of(op_.dst, 0, 0), 0, float_bits(op_.to, total_, mode_));
    }

    const VectorOp& op_;
    CoreState& core_;
    VectorForm form_;
    HostIsa isa_;
    OverflowMode mode_;
    Elements lanes_ = 0;  ///< of the repeat that is under way
    float total_ = -0.0F;
    std::uint32_t scalar_lane_ = 0;
    std::uint32_t scalar_ = 0;  ///< as apply_opcode() takes it
};

}  // namespace

void execute(const VectorOp& op, CoreState& core) {
    VectorUnit unit(op, core);
    if (!unit.run_fast()) unit.run_repeats();
}

void compute_lanes(const VectorOp& op, const LaneRuns& runs, CoreState& core) { VectorUnit(op, core).run(runs); }

void execute(const Gather& op, CoreState& core) {
    for (Count row = 0; row < op.rows; ++row) {
        std::byte* dst = core.at(Space::ub, op.dst.start + row * op.dst.pitch);
        const std::byte* src = core.at(Space::ub, op.src.start + row * op.src.pitch);
        for (Bytes column = 0; column < op.columns; ++column) dst[column] = src[column * op.src_column_stride];
    }
}

void execute(const GatherAt& op, CoreState& core) {
    const Bytes size = size_of(op.dtype);
    std::array<std::byte, repeat_bytes> results;
    for (Bytes done = 0; done < op.lanes * size; done += repeat_bytes) {
        const Bytes bytes = std::min(repeat_bytes, op.lanes * size - done);
        for (Bytes at = 0; at < bytes; at += size) {
            const Elements lane = (done + at) / size;
            const Bytes address = op.base + load<std::uint32_t>(core.at(Space::ub, op.offsets), lane);
            if (address < op.first || address + size > op.first + op.bytes || address % size != 0) {
                throw ProgramError("GATHER_AT UB:{}: lane {} reads UB:{}, which is no {} within {} B from UB:{}",
                                   op.dst, lane, address, name_of(op.dtype), op.bytes, op.first);
            }
            if (address >= op.dst && address < op.dst + done)
                throw ProgramError("GATHER_AT UB:{}: lane {} reads UB:{}, which an earlier repeat overwrites", op.dst,
                                   lane, address);
            std::memcpy(&results[at], core.at(Space::ub, address), size);
        }
        std::memcpy(core.at(Space::ub, op.dst + done), results.data(), bytes);
    }
}

}  // namespace cubesim
