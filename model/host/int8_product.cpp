#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr Elements most_product_rows = 4096;

/// L0B holds b + 128, so each sum starts from -128 times the sum of its row of a.
void cancel_l0b_bias(const Int8Product& product, std::int32_t* row_starts) {
    for (Elements row = 0; row < round_up(product.rows, product_rows); ++row) {
        std::array<std::int16_t, fractal_depth> columns{};  // at most 128 fractals deep, so they cannot overflow
        for (Fractals step = 0; step < product.depth; ++step) {
            const std::byte* block = product.a_row(row) + step * fractal_bytes;
#pragma omp simd
            for (Elements i = 0; i < fractal_depth; ++i) columns[i] += load<std::int8_t>(block, i);
        }
        std::int32_t sum = 0;
        for (const std::int16_t column : columns) sum += column;
        row_starts[row] = -l0b_bias * sum;
    }
}

void multiply_portable(const Int8Product& product, const std::int32_t* row_starts) {
    for (Fractals column = 0; column < product.columns; ++column) {
        for (Elements row = 0; row < product.rows; ++row) {
            std::array<std::uint32_t, fractal_rows> sums{};
            if (product.accumulate) sums = load<decltype(sums)>(product.c_row(row, column));
            for (Elements depth = 0; depth < product.depth * fractal_depth; depth += dot_depth) {
                const Fractals step = depth / fractal_depth;
                const std::byte* a = product.a_row(row) + step * fractal_bytes + depth % fractal_depth;
                const std::byte* b = product.b_fractal(step, column) + l0b_offset(depth % fractal_depth, 0);
                for (Elements j = 0; j < fractal_rows; ++j) {
                    for (Elements i = 0; i < dot_depth; ++i) sums[j] += load<std::int8_t>(a, i) * load<std::uint8_t>(b, j * dot_depth + i);
                }
            }
            for (std::uint32_t& sum : sums) sum += row_starts[row];
            store(product.c_row(row, column), 0, sums);
        }
    }
}

}  // namespace

void multiply(HostIsa isa, const Int8Product& product) {
    std::array<std::int32_t, most_product_rows> row_starts;
    vectorised(isa, [&] { cancel_l0b_bias(product, row_starts.data()); });
    switch (isa) {
        case HostIsa::avx512_vnni: return detail::multiply_avx512(product, row_starts.data());
        case HostIsa::avx2: return detail::multiply_avx2(product, row_starts.data());
        case HostIsa::portable: return multiply_portable(product, row_starts.data());
    }
}

}  // namespace cubesim
