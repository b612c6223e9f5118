#include "model/host/sum_conversion.hpp"

#include <vector>

#include "model/host/lane_casts.hpp"

namespace cubesim {

/// A few rows at a time, so that L0C is read in longer runs than a line of the host's cache.
void copy_sums(HostIsa isa, const SumBlock& block) {
    vectorised(isa, [block] {
        constexpr Elements together = 4;
        const Elements whole = round_down(block.columns, fractal_rows);
        for (Elements top = 0; top < block.rows; top += together) {
            const Elements end = std::min(top + together, block.rows);
            for (Elements column = 0; column < whole; column += fractal_rows) {
                for (Elements row = top; row < end; ++row)
                    std::memcpy(block.row_start(row) + column * sum_bytes, block.strip_row(row, column),
                                fractal_rows * sum_bytes);
            }
            for (Elements row = top; row < end && whole < block.columns; ++row)
                std::memcpy(block.row_start(row) + whole * sum_bytes, block.strip_row(row, whole),
                            (block.columns - whole) * sum_bytes);
        }
    });
}

void multiply_sums(HostIsa isa, const SumBlock& block, std::span<const ScaleWord> words, DType to) {
    std::vector<float> column_multipliers(words.size());
    std::ranges::transform(words, column_multipliers.begin(), &ScaleWord::multiplier);
    std::vector<float> row_products(words.size());
    vectorised(isa, [=, multipliers = column_multipliers.data(), products = row_products.data()] {
        for (Elements row = 0; row < block.rows; ++row) {
            for (Elements first = 0; first < block.columns; first += fractal_rows) {
                const std::byte* sums = block.strip_row(row, first);
#pragma omp simd
                for (Elements j = 0; j < fractal_rows; ++j)
                    products[first + j] = static_cast<float>(load<std::int32_t>(sums, j)) * multipliers[first + j];
            }
            std::byte* dst = block.row_start(row);
            if (to == DType::float16) {
                round_to_float16(isa, dst, reinterpret_cast<const std::byte*>(products), block.columns,
                                 ScaleWord::float16_overflow);
                continue;
            }
#pragma omp simd
            for (Elements j = 0; j < block.columns; ++j) store(dst, j, words[j].to_int8(products[j]));
        }
    });
}

}  // namespace cubesim
