#include "model/host/lane_arithmetic.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cubesim {
namespace {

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

/// exp_in_double() in stages. As one loop, its chain of dependent steps is longer than the host looks ahead.
void exp_lanes(const LaneRun run) {
    for (Elements first = 0; first < run.lanes; first += vector_lanes) {
        const Elements lanes = std::min(vector_lanes, run.lanes - first);
        std::array<double, vector_lanes> values;
        std::array<double, vector_lanes> factors;
        for (Elements i = 0; i < lanes; ++i) {
            const auto [r, two_to_n] = elementary::reduce_for_exp(load<float>(run.a, first + i));
            values[i] = r;
            factors[i] = two_to_n;
        }
        for (Elements i = 0; i < lanes; ++i) values[i] = elementary::exp_near_zero(values[i]) * factors[i];
        for (Elements i = 0; i < lanes; ++i) store(run.dst, first + i, with_device_nan(static_cast<float>(values[i])));
    }
}

/// Folds the upper half onto the lower until one lane is left, so that the order is the same on every host.
template <Elements Lanes, class Function>
float fold(const std::byte* lanes, Function function) {
    if constexpr (Lanes == 1) {
        return load<float>(lanes);
    } else {
        std::array<std::byte, Lanes / 2 * float_bytes> half;
        combine_lanes<float>({half.data(), lanes, lanes + half.size(), Lanes / 2}, function);
        return fold<Lanes / 2>(half.data(), function);
    }
}

/// The same for any number of lanes.
template <class Function>
void reduce_lanes(const LaneRun& run, Function function) {
    if (run.lanes == vector_lanes) return store(run.dst, 0, fold<vector_lanes>(run.a, function));
    if (run.lanes == floats_per_block) return store(run.dst, 0, fold<floats_per_block>(run.a, function));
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
        if constexpr (VectorOpcode{Row} == VectorOpcode::exp) {
            for_each_run(isa, runs, [](LaneRun run) { exp_lanes(run); });
        } else {
            on_each_lane([](float a, float) { return with_device_nan(static_cast<float>(in_double(a))); });
        }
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

}  // namespace

void apply_opcode(VectorOpcode opcode, HostIsa isa, DType dtype, const LaneRuns& runs) {
    static constexpr auto row_effects = []<std::size_t... Rows>(std::index_sequence<Rows...>) {
        return std::array{&apply_row<Rows>...};
    }(std::make_index_sequence<vector_opcodes.size()>());
    row_effects[static_cast<std::size_t>(opcode)](isa, dtype, runs);
}

}  // namespace cubesim
