// The ways out of L0C: the fixpipe of A2/A3, and the 310P's copy to UB. Both apply scale words.
#include <algorithm>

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

/// Wraps, so that the order in which cores add cannot matter.
void add_atomically(const SumBlock& block, ChipState& chip) {
    const std::scoped_lock lock(chip.atomic_adds);
    for (Elements row = 0; row < block.rows; ++row) {
        std::byte* dst = block.row_start(row);
        for (Elements column = 0; column < block.columns; ++column)
            store(dst, column, load<std::uint32_t>(dst, column) + static_cast<std::uint32_t>(block.sum(row, column)));
    }
}

}  // namespace

void execute(const Fixpipe& op, CoreState& core) {
    const SumBlock block{core.at(Space::l0c, op.src), op.m, op.n, core.at(op.dst), op.pitch};
    if (op.atomic) return add_atomically(block, core.chip);
    const std::vector<ScaleWord> words =
        words_of_columns(op.n, op.conversion, core, {Space::fixpipe_buffer}, {core.scalar(Register::scale)});
    convert_sums(core.chip.host_isa, block, words, op.conversion.to);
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
