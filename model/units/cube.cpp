// The cube: exact products, summed in L0C. An MMAD starts its sums from zero, from a bias or from what L0C holds, and
// adds the products up to k. An integer sum that leaves int32 saturates, and later MMADs go on from its exact value.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "model/host/float_product.hpp"
#include "model/host/int8_product.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

constexpr Elements sums_per_fractal = fractal_rows * fractal_rows;

void start_from_bias(CoreState& core, Bytes fractal, const std::byte* biases) {
    for (Elements row = 0; row < fractal_rows; ++row)
        std::memcpy(core.at(Space::l0c, fractal + row * sum_row_bytes), biases, sum_row_bytes);
    std::int64_t largest = 0;
    for (Elements j = 0; j < fractal_rows; ++j)
        largest = std::max(largest, std::abs(std::int64_t{load<std::int32_t>(biases, j)}));
    core.overflow.bound[fractal / sum_fractal_bytes] = std::min<std::int64_t>(largest, INT32_MAX);
}

/// For each fractal of the sums, a bound on their magnitude.
std::span<std::int64_t> bounds_of(const Mmad& op, CoreState& core) {
    return std::span(core.overflow.bound).subspan(op.c / sum_fractal_bytes, sums_bytes(op.m, op.n) / sum_fractal_bytes);
}

void multiply_fractals(HostIsa isa, Int8Product product) {
    std::array<std::byte, round_up(largest_mmad_side, fractal_rows) * sum_bytes> row_starts;
    cancel_l0b_bias(isa, product, row_starts.data());
    product.row_starts = row_starts.data();
    Prefetcher nothing;
    multiply(isa, product, nothing);
}

/// One MMAD's products cannot leave int32, so only their addition to the sums takes 64 bits.
void accumulate_saturating(const Mmad& op, Int8Product product, CoreState& core) {
    const ByteBuffer products(sums_bytes(op.m, op.n));
    std::ranges::fill(products.span(), std::byte{});
    product.c = products.data();
    multiply_fractals(core.chip.host_isa, product);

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

/// A copy of A as fractals. MMAD stops at k, though both operands may hold poison beyond it, and zeros in A have that
/// effect on integers.
ByteBuffer a_cut_at_k(const Mmad& op, const Int8Product& product) {
    ByteBuffer copy(ceil_div(op.m, fractal_rows) * product.depth * fractal_bytes);
    const Bytes used = bytes_for(op.k, op.operands) - (product.depth - 1) * data_block_bytes;
    if (op.is_vector_mode()) {
        std::ranges::fill(copy.span(), std::byte{});
        for (Fractals step = 0; step < product.depth; ++step)
            std::memcpy(copy.data() + step * fractal_bytes, product.a + step * data_block_bytes, data_block_bytes);
    } else {
        std::memcpy(copy.data(), product.a, copy.size());
    }
    for (Elements row = 0; row < round_up(op.m, fractal_rows); ++row) {
        std::byte* last_block = copy.data() + (product.a_row(row) - product.a) + (product.depth - 1) * fractal_bytes;
        std::memset(last_block + used, 0, data_block_bytes - used);
        if (op.operands == DType::int4 && op.k % 2 != 0) last_block[used - 1] &= std::byte{0x0F};
    }
    return copy;
}

}  // namespace

std::int64_t start_sums(const Mmad& op, CoreState& core) {
    if (op.start == SumsFrom::zero) return 0;
    for (Elements column = 0; op.start == SumsFrom::bias_table && column < op.n; column += fractal_rows) {
        for (Elements row = 0; row < op.m; row += fractal_rows)
            start_from_bias(core, op.c + sum_row_offset(op.m, row, column),
                            core.at(Space::bias_table, op.bias + column * sum_bytes));
    }
    const std::span bounds = bounds_of(op, core);
    std::int64_t bound = 0;
    vectorised(core.chip.host_isa,
               [&] { bound = std::accumulate(bounds.begin(), bounds.end(), bound, std::ranges::max); });
    return bound;
}

void bound_sums(const Mmad& op, CoreState& core, std::int64_t bound) { std::ranges::fill(bounds_of(op, core), bound); }

void execute(const Mmad& op, CoreState& core) {
    const std::int64_t bound = start_sums(op, core) + largest_product * op.k;
    Int8Product product{core.at(Space::l0a, op.a),    core.at(Space::l0b, op.b),
                        core.at(Space::l0c, op.c),    op.m,
                        ceil_div(op.n, fractal_rows), op.depth(),
                        op.start != SumsFrom::zero};
    const bool is_whole = op.k == product.depth * fractal_depth(op.operands) && !op.is_vector_mode();
    const ByteBuffer cut = is_whole ? ByteBuffer() : a_cut_at_k(op, product);
    if (!is_whole) product.a = cut.data();
    if (is_float(op.operands)) {
        if (multiply_floats(core.chip.host_isa, product, op.operands, op.n, op.k, core.cast_overflow()))
            core.chip.cube_met_nan = true;
        return bound_sums(op, core, INT32_MAX);
    }
    if (op.operands == DType::int4) product = unpacked_from_int4(core.chip.host_isa, product);
    if (bound > INT32_MAX) {
        accumulate_saturating(op, product, core);
    } else {
        multiply_fractals(core.chip.host_isa,
                          product);  // the usual case: no sum can saturate, so they are added in place
    }
    bound_sums(op, core, bound);
}

void execute(const BiasToL0c& op, CoreState& core) {
    for (Fractals i = 0; i < op.fractals; ++i) {
        start_from_bias(core, op.dst + i * (op.gap + 1) * sum_fractal_bytes,
                        core.at(Space::ub, op.src + i * sum_row_bytes));
    }
}

}  // namespace cubesim
