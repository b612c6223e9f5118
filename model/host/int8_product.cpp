#include "model/host/int8_product.hpp"

namespace cubesim {
namespace {

constexpr Elements most_product_rows = 4096;

void multiply_portable(const Int8Product& product) {
    for (Fractals column = 0; column < product.columns; ++column) {
        for (Elements row = 0; row < product.rows; ++row) {
            std::array<std::uint32_t, fractal_rows> sums{};
            if (product.accumulate) sums = load<decltype(sums)>(product.c_row(row, column));
            for (Elements depth = 0; depth < product.depth * fractal_depth; depth += dot_depth) {
                const Fractals step = depth / fractal_depth;
                const std::byte* a = product.a_row(row) + step * fractal_bytes + depth % fractal_depth;
                const std::byte* b = product.b_fractal(step, column) + l0b_offset(depth % fractal_depth, 0);
                for (Elements j = 0; j < fractal_rows; ++j) {
                    for (Elements i = 0; i < dot_depth; ++i)
                        sums[j] += load<std::int8_t>(a, i) * (load<std::uint8_t>(b, j * dot_depth + i) - l0b_bias);
                }
            }

            store(product.c_row(row, column), 0, sums);
        }
    }
}

}  // namespace

void multiply(HostIsa isa, const Int8Product& product) {
    if (isa == HostIsa::portable) return multiply_portable(product);
    if (isa == HostIsa::avx2) return detail::multiply_avx2(product);
    std::array<std::int32_t, most_product_rows> row_starts;
    detail::cancel_l0b_bias(product, row_starts.data());
    detail::multiply_avx512(product, row_starts.data());
}

}  // namespace cubesim
