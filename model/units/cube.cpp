// The cube: exact int8 products, summed in L0C.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "model/host/int8_product.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

constexpr std::int64_t largest_product = 128 * 128;
constexpr Elements sums_per_fractal = fractal_rows * fractal_rows;

void start_from_bias(CoreState& core, Bytes fractal, const std::byte* biases) {
    for (Elements row = 0; row < fractal_rows; ++row)
        std::memcpy(core.at(Space::l0c, fractal + row * sum_row_bytes), biases, sum_row_bytes);
    std::int64_t largest = 0;
    for (Elements j = 0; j < fractal_rows; ++j)
        largest = std::max(largest, std::abs(std::int64_t{load<std::int32_t>(biases, j)}));
    core.overflow.bound[fractal / sum_fractal_bytes] = std::min<std::int64_t>(largest, INT32_MAX);
}

std::int64_t largest_of(HostIsa isa, std::span<const std::int64_t> bounds) {
    std::int64_t largest = 0;
    vectorised(isa, [&] { largest = std::accumulate(bounds.begin(), bounds.end(), largest, std::ranges::max); });
    return largest;
}

/// MMAD stops at k, though both operands may hold junk beyond it. Zeros in a copy of A have that effect.
ByteBuffer a_cut_at_k(const Int8Product& product, Elements k) {
    const Elements rows = round_up(product.rows, fractal_rows);
    ByteBuffer copy(rows * product.depth * fractal_depth);
    std::memcpy(copy.data(), product.a, copy.size());
    for (Elements row = 0; row < rows; ++row) {
        const Bytes last_block = product.a_row(row) - product.a + (product.depth - 1) * fractal_bytes;
        std::memset(copy.data() + last_block + k % fractal_depth, 0, fractal_depth - k % fractal_depth);
    }
    return copy;
}

/// The rare way, for sums that could leave int32: one MMAD's products cannot, so they are added in 64 bits.
void accumulate_saturating(const Mmad& op, Int8Product product, CoreState& core) {
    const ByteBuffer products(sums_bytes(op.m, op.n));
    std::ranges::fill(products.span(), std::byte{});
    product.c = products.data();
    multiply(core.chip.host_isa, product);

    auto& [bound, excess] = core.overflow;
    excess.resize(core.chip.soc.l0c_bytes / sum_bytes);
    std::byte* l0c = core.at(Space::l0c, 0);
    for (Elements i = 0, sum = op.c / sum_bytes; i < products.size() / sum_bytes; ++i, ++sum) {
        const std::int64_t carried = bound[sum / sums_per_fractal] > INT32_MAX ? excess[sum] : 0;
        const std::int64_t exact = carried + load<std::int32_t>(l0c, sum) + load<std::int32_t>(products.data(), i);
        const std::int64_t stored = std::clamp<std::int64_t>(exact, INT32_MIN, INT32_MAX);
        store(l0c, sum, static_cast<std::int32_t>(stored));
        excess[sum] = exact - stored;
    }
}

}  // namespace

void execute(const Mmad& op, CoreState& core) {
    Int8Product product{core.at(Space::l0a, op.a),    core.at(Space::l0b, op.b),     core.at(Space::l0c, op.c), op.m,
                        ceil_div(op.n, fractal_rows), ceil_div(op.k, fractal_depth), op.start != SumsFrom::zero};
    product.ahead = &core.ahead;
    ByteBuffer cut;
    if (op.k % fractal_depth != 0) {
        cut = a_cut_at_k(product, op.k);
        product.a = cut.data();
    }

    const std::span bounds =
        std::span(core.overflow.bound).subspan(op.c / sum_fractal_bytes, sums_bytes(op.m, op.n) / sum_fractal_bytes);
    if (op.start == SumsFrom::zero) std::ranges::fill(bounds, 0);
    if (op.start == SumsFrom::bias_table) {
        for (Elements column = 0; column < op.n; column += fractal_rows) {
            for (Elements row = 0; row < op.m; row += fractal_rows) {
                start_from_bias(core, op.c + sum_row_offset(op.m, row, column),
                                core.at(Space::bias_table, column * sum_bytes));
            }
        }
    }

    const std::int64_t bound = largest_of(core.chip.host_isa, bounds) + largest_product * op.k;
    if (bound <= INT32_MAX) {
        multiply(core.chip.host_isa, product);
    } else {
        accumulate_saturating(op, product, core);
    }
    std::ranges::fill(bounds, bound);
}

void execute(const BiasToL0c& op, CoreState& core) {
    for (Fractals i = 0; i < op.fractals; ++i) {
        start_from_bias(core, op.dst + i * (op.gap + 1) * sum_fractal_bytes,
                        core.at(Space::ub, op.src + i * sum_row_bytes));
    }
}

}  // namespace cubesim
