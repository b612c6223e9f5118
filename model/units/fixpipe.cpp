// The ways out of L0C: the fixpipe of A2/A3, and the 310P's copy to UB. Both apply scale words.
#include <algorithm>

#include "model/host/lane_casts.hpp"
#include "model/numbers/scale_word.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

/// What only the 310P does to a sum and its product.
struct Quirks {
    int significant_bits = 32;
    bool relu = false;
};

/// Takes a row of sums at a time through the scale words of its columns.
class RowConverter {
public:
    RowConverter(const Conversion& conversion, const std::byte* table, ScaleWord scalar, Elements columns, HostIsa isa,
                 Quirks quirks = {})
        : to_(conversion.to),
          isa_(isa),
          quirks_(quirks),
          only_multiplies_(quirks.significant_bits == 32 && !quirks.relu) {
        for (Elements column = 0; column < round_up(columns, fractal_rows) && to_ != DType::int32; ++column) {
            const ScaleWord word =
                words_.emplace_back(conversion.per_channel ? load<ScaleWord>(table, column) : scalar);
            multipliers_.push_back(word.multiplier());
            only_multiplies_ &= word.pre_shift() == 0;
        }
        products_.resize(words_.size());
    }

    /// `count` sums from column `first` on, in strips that are `strip_bytes` apart.
    void convert(std::byte* dst, const std::byte* sums, Bytes strip_bytes, Elements first, Elements count) {
        if (to_ == DType::int32) return copy_sums(dst, sums, strip_bytes, count);
        float* products = products_.data();
        for (Elements column = 0; column < count; column += fractal_rows, sums += strip_bytes)
            scale_strip(products + column, sums, first + column);
        if (to_ == DType::float16)
            return round_to_float16(isa_, dst, reinterpret_cast<const std::byte*>(products), count,
                                    ScaleWord::float16_overflow);
        const ScaleWord* words = &words_[first];
#pragma omp simd
        for (Elements j = 0; j < count; ++j) store(dst, j, words[j].to_int8(products[j]));
    }

private:
    static void copy_sums(std::byte* dst, const std::byte* sums, Bytes strip_bytes, Elements count) {
        for (; count >= fractal_rows; count -= fractal_rows, dst += sum_row_bytes, sums += strip_bytes)
            std::memcpy(dst, sums, sum_row_bytes);
        if (count > 0) std::memcpy(dst, sums, count * sum_bytes);
    }

    void scale_strip(float* products, const std::byte* sums, Elements first) const {
        if (only_multiplies_) {
            const float* multipliers = &multipliers_[first];
#pragma omp simd
            for (Elements j = 0; j < fractal_rows; ++j)
                products[j] = static_cast<float>(load<std::int32_t>(sums, j)) * multipliers[j];
            return;
        }
        for (Elements j = 0; j < fractal_rows; ++j) {
            const float scaled =
                words_[first + j].scaled(keep_significant_bits(load<std::int32_t>(sums, j), quirks_.significant_bits));
            products[j] = quirks_.relu ? std::max(0.0F, scaled) : scaled;
        }
    }

    DType to_;
    HostIsa isa_;
    Quirks quirks_;
    bool only_multiplies_;
    std::vector<ScaleWord> words_;
    std::vector<float> multipliers_;
    std::vector<float> products_;
};

/// Wraps, so that the order in which cores add cannot matter.
void add_atomically(const Fixpipe& op, CoreState& core) {
    const std::scoped_lock lock(core.chip.atomic_adds);
    for (Elements row = 0; row < op.m; ++row) {
        std::byte* dst = core.at(op.dst + row * op.pitch);
        for (Elements j = 0; j < op.n; ++j) {
            const std::byte* sums = core.at(Space::l0c, op.src + sum_row_offset(op.m, row, j));
            store(dst, j, load<std::uint32_t>(dst, j) + load<std::uint32_t>(sums, j % fractal_rows));
        }
    }
}

}  // namespace

void execute(const Fixpipe& op, CoreState& core) {
    if (op.atomic) return add_atomically(op, core);
    const HostIsa isa = core.chip.host_isa;
    RowConverter converter(op.conversion, core.at(Space::fixpipe_buffer, 0), {core.scalar(Register::scale)}, op.n, isa);
    vectorised(isa, [op, &converter, l0c = core.at(Space::l0c, op.src), out = core.at(op.dst)] {
        for (Elements row = 0; row < op.m; ++row)
            converter.convert(out + row * op.pitch, l0c + row * sum_row_bytes, sum_row_offset(op.m, 0, fractal_rows), 0,
                              op.n);
    });
}

void execute(const L0cToUb& op, CoreState& core) {
    const HostIsa isa = core.chip.host_isa;
    const ScaleWord scalar = ScaleWord{core.scalar(Register::scale)}.as_310p_scalar();
    const Quirks quirks{static_cast<int>(core.chip.soc.sum_significant_bits),
                        !op.conversion.per_channel && scalar.relu()};
    RowConverter converter(op.conversion, core.at(Space::ub, op.table), scalar, op.strips * fractal_rows, isa, quirks);
    vectorised(isa, [&] {
        for (Count strip = 0; strip < op.strips; ++strip) {
            for (Elements row = 0; row < op.rows; ++row) {
                const std::byte* sums =
                    core.at(Space::l0c, op.src + sum_row_offset(op.rows, row, strip * fractal_rows));
                converter.convert(core.at(Space::ub, converted_row_offset(op, strip, row)), sums, 0,
                                  strip * fractal_rows, fractal_rows);
            }
        }
    });
}

}  // namespace cubesim
