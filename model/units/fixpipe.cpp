// The ways out of L0C: the fixpipe of A2/A3, and the 310P's copy to UB. Both apply scale words.
#include <algorithm>

#include "model/numbers/scale_word.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

using StripWords = std::array<std::uint64_t, fractal_rows>;

/// The 16 words of one strip.
class ScaleSource {
public:
    ScaleSource(const Conversion& conversion, const std::byte* table, std::uint64_t scalar)
        : table_(conversion.per_channel ? table : nullptr) {
        all_columns_.fill(scalar);
    }

    const std::byte* words(Count strip) const {
        return table_ != nullptr ? table_ + strip * sizeof(StripWords) : std::as_bytes(std::span(all_columns_)).data();
    }

private:
    const std::byte* table_;
    StripWords all_columns_{};
};

/// One row of one strip. `scale` is (word, sum) -> the binary32 product.
template <class Scale>
void convert_sums(DType to, std::byte* dst, const std::byte* sums, const std::byte* words, Scale scale) {
    if (to == DType::int32) {
        std::memcpy(dst, sums, sum_row_bytes);
    } else if (to == DType::float16) {
#pragma omp simd
        for (Elements j = 0; j < fractal_rows; ++j) {
            store(dst, j, ScaleWord::to_float16(scale(ScaleWord{load<std::uint64_t>(words, j)}, load<std::int32_t>(sums, j))));
        }
    } else {
#pragma omp simd
        for (Elements j = 0; j < fractal_rows; ++j) {
            const ScaleWord word{load<std::uint64_t>(words, j)};
            store(dst, j, word.to_int8(scale(word, load<std::int32_t>(sums, j))));
        }
    }
}

/// Wraps, so that the order in which cores add cannot matter.
void add_sums(std::byte* dst, const std::byte* sums, Elements count) {
    for (Elements j = 0; j < count; ++j) store(dst, j, load<std::uint32_t>(dst, j) + load<std::uint32_t>(sums, j));
}

}  // namespace

void execute(const Fixpipe& op, CoreState& core) {
    const ScaleSource scales(op.conversion, core.at(Space::fixpipe_buffer, 0), core.scalar(Register::scale));
    std::unique_lock lock(core.chip.atomic_adds, std::defer_lock);
    if (op.atomic) lock.lock();
    vectorised(core.chip.host_isa, [op, &scales, l0c = core.at(Space::l0c, op.src), out = core.at(op.dst)] {
        const DType to = op.conversion.to;
        for (Elements row = 0; row < op.m; ++row) {
            for (Elements column = 0; column < op.n; column += fractal_rows) {
                const std::byte* sums = l0c + sum_row_offset(op.m, row, column);
                std::byte* dst = out + row * op.pitch + column * size_of(to);
                const Elements count = std::min(fractal_rows, op.n - column);
                if (op.atomic) {
                    add_sums(dst, sums, count);
                    continue;
                }
                std::array<std::byte, sum_row_bytes> ragged;
                convert_sums(to, count == fractal_rows ? dst : ragged.data(), sums, scales.words(column / fractal_rows),
                             [](ScaleWord word, std::int32_t sum) { return word.scaled(sum); });
                if (count < fractal_rows) std::memcpy(dst, ragged.data(), count * size_of(to));
            }
        }
    });
}

void execute(const L0cToUb& op, CoreState& core) {
    const ScaleWord scalar = ScaleWord{core.scalar(Register::scale)}.as_310p_scalar();
    const ScaleSource scales(op.conversion, core.at(Space::ub, op.table), scalar.bits);
    const bool relu = !op.conversion.per_channel && scalar.relu();
    const auto significant_bits = static_cast<int>(core.chip.soc.sum_significant_bits);
    const auto convert_all = [&](auto scale) {
        vectorised(core.chip.host_isa, [&] {
            for (Count strip = 0; strip < op.strips; ++strip) {
                for (Elements row = 0; row < op.rows; ++row) {
                    convert_sums(op.conversion.to, core.at(Space::ub, converted_row_offset(op, strip, row)),
                                 core.at(Space::l0c, op.src + sum_row_offset(op.rows, row, strip * fractal_rows)),
                                 scales.words(strip), scale);
                }
            }
        });
    };
    if (!relu && significant_bits == 32) return convert_all([](ScaleWord word, std::int32_t sum) { return word.scaled(sum); });
    convert_all([=](ScaleWord word, std::int32_t sum) {
        const float scaled = word.scaled(keep_significant_bits(sum, significant_bits));
        return relu ? std::max(0.0F, scaled) : scaled;
    });
}

}  // namespace cubesim
