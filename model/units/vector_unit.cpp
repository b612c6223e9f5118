// The vector unit. It applies the rows of vector_opcodes.hpp, and knows forms and types but no single opcode.
#include <utility>

#include "base/error.hpp"
#include "base/numbers/elements.hpp"
#include "model/host/lane_casts.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// Lanes that follow one another in the host's memory. No result lands on a later lane of a source.
struct LaneRun {
    std::byte* dst;
    const std::byte* a;
    const std::byte* b;
    Elements lanes;
};

/// The repeats of an instruction, where each is such a run.
struct LaneRuns {
    LaneRun first;
    Count repeats = 1;
    Bytes dst_pitch = 0;
    Bytes a_pitch = 0;
    Bytes b_pitch = 0;
    std::uint32_t scalar = 0;  ///< the bits of an integer lane, or of a float32
};

constexpr bool is_arithmetic(VectorForm form) {
    return form == VectorForm::unary || form == VectorForm::binary || form == VectorForm::with_scalar ||
           form == VectorForm::reduce;
}

/// Applies the opcode's row of the table. Lanes of float16 come widened, and their results are still to be rounded.
/// The host's loops for it follow the unit.
void apply_opcode(VectorOpcode opcode, HostIsa isa, DType dtype, const LaneRuns& runs);

template <class Value>
void store_repeatedly(std::byte* dst, Value value, Count count) {
    for (Count i = 0; i < count; ++i) store(dst, i, value);
}

/// The vendor's manual says that each partial sum of float16 saturates.
float as_partial_sum(float exact) {
    return std::isfinite(exact) ? Float16::widen(Float16::round(exact, OverflowMode::saturate)) : exact;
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

    /// The same results sooner, for dense arithmetic and for copies of one block. Returns false for anything else.
    bool run_fast() {
        if (op_.dst.block_pitch != data_block_bytes || !op_.is_regular() || op_.reduce_to != ReduceTo::value ||
            row_of(op_.opcode).over != ReduceOver::repeat)
            return false;
        const VectorOperand& b = reads_b(op_.opcode) ? op_.b : op_.a;
        if (is_arithmetic(form_) && op_.to != DType::float16 && op_.a.block_pitch == data_block_bytes &&
            b.block_pitch == data_block_bytes) {
            const LaneRun first{block_of(op_.dst, 0, 0), block_of(op_.a, 0, 0), block_of(b, 0, 0), op_.lanes};
            apply_opcode(op_.opcode, isa_, op_.to, {first, op_.repeats, op_.dst.pitch, op_.a.pitch, b.pitch, scalar_});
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
        const Bytes each = round_up(bytes_for(op_.lanes, DType::int64), repeat_bytes);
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
            case VectorForm::spread:
                for (Count block = 0; block < blocks_per_repeat; ++block)
                    fill(run.dst + block * data_block_bytes, run.a + block * size, data_block_bytes / size);
                return;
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

// ---- Arithmetic on the host

template <class Work>
void for_each_run(HostIsa isa, const LaneRuns& given, const Work& work) {
    vectorised(isa, [&] {
        const auto [first, repeats, dst_pitch, a_pitch, b_pitch, scalar] = given;
        for (Count i = 0; i < repeats; ++i)
            work(LaneRun{first.dst + i * dst_pitch, first.a + i * a_pitch, first.b + i * b_pitch, first.lanes});
    });
}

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

/// Neighbours first, then neighbouring results. A lane without a neighbour goes up as it is.
template <class Function>
void reduce_as_tree(const LaneRun& run, Function function) {
    std::array<float, 2 * vector_lanes> level;
    std::memcpy(level.data(), run.a, run.lanes * float_bytes);
    for (Elements lanes = run.lanes; lanes > 1; lanes -= lanes / 2) {
        for (Elements i = 0; i < lanes / 2; ++i) level[i] = function(level[2 * i], level[2 * i + 1]);
        if (lanes % 2 == 1) level[lanes / 2] = level[lanes - 1];
    }
    store(run.dst, 0, level[0]);
}

template <std::size_t Row, DType Type, class Lane>
void apply_to_integers(HostIsa isa, DType dtype, const LaneRuns& runs) {
    if constexpr (vector_opcodes[Row].types.contains(Type)) {
        const auto function = [scalar = static_cast<Lane>(runs.scalar)](Lane a, Lane b) {
            constexpr auto on_integers = vector_opcodes[Row].on_integers;
            return on_integers(a, vector_opcodes[Row].form == VectorForm::with_scalar ? scalar : b);
        };
        if (dtype == Type) for_each_run(isa, runs, [=](LaneRun run) { combine_lanes<Lane>(run, function); });
    }
}

template <std::size_t Row>
void apply_to_floats(HostIsa isa, DType dtype, const LaneRuns& runs) {
    constexpr VectorOpcodeRow row = vector_opcodes[Row];
    const auto on_each_lane = [&](auto function) {
        for_each_run(isa, runs, [=](LaneRun run) { combine_lanes<float>(run, function); });
    };
    if constexpr (row.in_double != nullptr) {
        static constexpr auto in_double = row.in_double;
        if (dtype == DType::float16) return on_each_lane([](float a, float) { return round_to_odd(in_double(a)); });
        on_each_lane([](float a, float) { return with_device_nan(static_cast<float>(in_double(a))); });
    } else {
        const auto function = [scalar = std::bit_cast<float>(runs.scalar)](float a, float b) {
            constexpr auto on_floats = vector_opcodes[Row].on_floats;
            return with_device_nan(on_floats(a, vector_opcodes[Row].form == VectorForm::with_scalar ? scalar : b));
        };
        if constexpr (row.as_tree) {
            const auto in_float16 = [=](float a, float b) { return as_partial_sum(function(a, b)); };
            if (dtype == DType::float16)
                return for_each_run(isa, runs, [=](LaneRun run) { reduce_as_tree(run, in_float16); });
            for_each_run(isa, runs, [=](LaneRun run) { reduce_as_tree(run, function); });
        } else if constexpr (row.form == VectorForm::reduce) {
            for_each_run(isa, runs, [=](LaneRun run) { reduce_lanes(run, function); });
        } else {
            on_each_lane(function);
        }
    }
}

/// The arithmetic of one row of the table.
template <std::size_t Row>
void apply_row([[maybe_unused]] HostIsa isa, [[maybe_unused]] DType dtype, [[maybe_unused]] const LaneRuns& runs) {
    if constexpr (is_arithmetic(vector_opcodes[Row].form)) {
        if constexpr (vector_opcodes[Row].types.contains(DType::float32)) {
            if (is_float(dtype)) return apply_to_floats<Row>(isa, dtype, runs);
        }
        apply_to_integers<Row, DType::int16, std::int16_t>(isa, dtype, runs);
        apply_to_integers<Row, DType::uint16, std::uint16_t>(isa, dtype, runs);
        apply_to_integers<Row, DType::int32, std::int32_t>(isa, dtype, runs);
        apply_to_integers<Row, DType::uint32, std::uint32_t>(isa, dtype, runs);
    }
}

void apply_opcode(VectorOpcode opcode, HostIsa isa, DType dtype, const LaneRuns& runs) {
    static constexpr auto row_effects = []<std::size_t... Rows>(std::index_sequence<Rows...>) {
        return std::array{&apply_row<Rows>...};
    }(std::make_index_sequence<vector_opcodes.size()>());
    row_effects[static_cast<std::size_t>(opcode)](isa, dtype, runs);
}

}  // namespace

void execute(const VectorOp& op, CoreState& core) {
    VectorUnit unit(op, core);
    if (!unit.run_fast()) unit.run_repeats();
}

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
