// The ways out of L0C: the fixpipe of A2/A3, and the 310P's copy to UB. Both apply scale words.
#include <algorithm>

#include "model/host/lane_casts.hpp"
#include "model/host/sum_conversion.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// What only the 310P does to a sum and its product.
struct Quirks {
    int significant_bits = 32;
    bool relu = false;

    bool operator==(const Quirks&) const = default;
};

/// The rule: cut the sum, shift and multiply as its column's word says, and round to float16 or int8.
void convert_each_sum(const SumBlock& block, std::span<const ScaleWord> words, DType to, Quirks quirks) {
    for (Elements row = 0; row < block.rows; ++row) {
        for (Elements column = 0; column < block.columns; ++column) {
            const ScaleWord word = words[column];
            const float scaled = word.scaled(keep_significant_bits(block.sum(row, column), quirks.significant_bits));
            const float result = quirks.relu ? std::max(0.0F, scaled) : scaled;
            if (to == DType::float16) {
                store(block.row_start(row), column, ScaleWord::to_float16(result));
            } else {
                store(block.row_start(row), column, word.to_int8(result));
            }
        }
    }
}

/// Most words only multiply, and the host has a fast way for those.
void convert_sums(HostIsa isa, const SumBlock& block, std::span<const ScaleWord> words, DType to, Quirks quirks = {}) {
    if (to == DType::int32) return copy_sums(isa, block);
    if (quirks == Quirks{} && std::ranges::none_of(words, &ScaleWord::pre_shift))
        return multiply_sums(isa, block, words, to);
    convert_each_sum(block, words, to, quirks);
}

/// A word for each column, up to whole strips: from `table` if the conversion has one.
std::vector<ScaleWord> words_of_columns(Elements columns, const Conversion& conversion, const CoreState& core,
                                        const Address& table, ScaleWord scalar) {
    std::vector<ScaleWord> words(round_up(columns, fractal_rows), scalar);
    for (Elements column = 0; conversion.per_channel && column < std::ssize(words); ++column)
        words[column] = load<ScaleWord>(core.at(table), column);
    return words;
}

/// Into `room`, with every negative sum made zero. NaN stays, and -0 becomes +0.
SumBlock rectified(SumBlock block, bool are_floats, ByteBuffer& room) {
    room = ByteBuffer(sums_bytes(block.rows, block.columns));
    for (Elements column = 0; column < block.columns; ++column) {
        for (Elements row = 0; row < block.rows; ++row) {
            const std::int32_t bits = block.sum(row, column);
            const bool stays = bits > 0 || (are_floats && std::isnan(std::bit_cast<float>(bits)));
            store(room.data() + sum_row_offset(block.rows, row, column), column % fractal_rows, stays ? bits : 0);
        }
    }
    return {room.data(), block.rows, block.columns, block.dst, block.pitch};
}

void round_float_sums(const SumBlock& block, DType to, const CoreState& core) {
    const HostIsa isa = core.chip.host_isa;
    if (to == DType::float32) return copy_sums(isa, block);
    const ByteBuffer rows(block.rows * block.columns * sum_bytes);
    const SumBlock plain{block.sums, block.rows, block.columns, rows.data(), block.columns * sum_bytes, block.height};
    copy_sums(isa, plain);
    for (Elements row = 0; row < block.rows; ++row)
        narrow_lanes(isa, block.row_start(row), to, plain.row_start(row), block.columns, Rounding::even,
                     core.cast_overflow());
}

void store_sums(const Fixpipe& op, CoreState& core, std::byte* dst, Bytes pitch) {
    SumBlock block{core.at(Space::l0c, op.src), op.m, op.n, dst, pitch, op.height()};
    ByteBuffer room;
    if (op.relu) block = rectified(block, op.conversion.from_floats, room);
    if (op.conversion.from_floats) return round_float_sums(block, op.conversion.to, core);
    if (op.conversion.to == DType::int32) return copy_sums(core.chip.host_isa, block);
    const std::vector<ScaleWord> words =
        words_of_columns(op.n, op.conversion, core, {Space::fixpipe_buffer, op.table}, {core.scalar(Register::scale)});
    convert_sums(core.chip.host_isa, block, words, op.conversion.to);
}

/// Split products add many of these, so they have a loop of their own.
void add_int32(std::byte* dst, const std::byte* src, Elements count) {
#pragma omp simd
    for (Elements i = 0; i < count; ++i) store(dst, i, load<std::uint32_t>(dst, i) + load<std::uint32_t>(src, i));
}

}  // namespace

void execute(const Fixpipe& op, CoreState& core) {
    if (!op.atomic) return store_sums(op, core, core.at(op.dst), op.pitch);
    const Bytes row_bytes = target_of(op).bytes;
    const ByteBuffer results(op.m * row_bytes);
    store_sums(op, core, results.data(), row_bytes);
    const std::scoped_lock lock(core.chip.atomic_adds);
    for (Elements row = 0; row < op.m; ++row) {
        std::byte* dst = core.at(op.dst + row * op.pitch);
        if (op.conversion.to == DType::int32) {
            add_int32(dst, results.data() + row * row_bytes, op.n);
        } else {
            add_elements(op.conversion.to, dst, results.data() + row * row_bytes, row_bytes, core.cast_overflow());
        }
    }
}

void execute(const L0cToUb& op, CoreState& core) {
    const ScaleWord scalar = ScaleWord{core.scalar(Register::scale)}.as_310p_scalar();
    const Quirks quirks{static_cast<int>(core.chip.soc.sum_significant_bits),
                        !op.conversion.per_channel && scalar.relu()};
    const std::vector<ScaleWord> words =
        words_of_columns(op.strips * fractal_rows, op.conversion, core, in_ub(op.table), scalar);
    for (Count strip = 0; strip < op.strips; ++strip) {
        const SumBlock block{core.at(Space::l0c, op.src + sum_row_offset(op.rows, 0, strip * fractal_rows)), op.rows,
                             fractal_rows, core.at(Space::ub, converted_row_offset(op, strip, 0)), op.results().pitch};
        convert_sums(core.chip.host_isa, block, std::span(words).subspan(strip * fractal_rows, fractal_rows),
                     op.conversion.to, quirks);
    }
}

}  // namespace cubesim
