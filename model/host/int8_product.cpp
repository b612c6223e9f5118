#include "model/host/int8_product.hpp"

#include "base/host/byte_buffer.hpp"

namespace cubesim {
namespace {

void multiply_portable(const Int8Product& product) {
    for (Fractals column = 0; column < product.columns; ++column) {
        for (Elements row = 0; row < product.rows; ++row) {
            std::array<std::uint32_t, fractal_rows> sums{};
            if (product.accumulate) sums = load<decltype(sums)>(product.c_row(row, column));
            for (std::uint32_t& sum : sums) sum += product.row_start(row);
            for (Elements depth = 0; depth < product.depth * int8_depth; depth += dot_depth) {
                const Fractals step = depth / int8_depth;
                const std::byte* a = product.a_row(row) + step * fractal_bytes + depth % int8_depth;
                const std::byte* b = product.b_fractal(step, column) + l0b_offset(depth % int8_depth, 0);
                for (Elements j = 0; j < fractal_rows; ++j) {
                    for (Elements i = 0; i < dot_depth; ++i)
                        sums[j] += load<std::int8_t>(a, i) * load<std::uint8_t>(b, j * dot_depth + i);
                }
            }

            store(product.c_row(row, column), 0, sums);
        }
    }
}

/// Sign-extends the two halves of each byte. Both sides hold their bytes XORed with `Bias`.
template <std::uint8_t Bias>
void split_nibbles(std::byte* low, std::byte* high, const std::byte* packed, Bytes bytes) {
    const auto extended = [](std::uint8_t nibble) { return static_cast<std::uint8_t>(((nibble ^ 8) - 8) ^ Bias); };
#pragma omp simd
    for (Bytes i = 0; i < bytes; ++i) {
        const std::uint8_t both = load<std::uint8_t>(packed, i) ^ Bias;
        store(low, i, extended(both & 15));
        store(high, i, extended(both >> 4));
    }
}

}  // namespace

/// The order of the depths does not matter, so the even ones come first and the odd ones after them.
Int8Product unpacked_from_int4(HostIsa isa, Int8Product product) {
    const Bytes a_row_bytes = product.depth * fractal_bytes;
    const Bytes a_bytes = ceil_div(product.rows, fractal_rows) * a_row_bytes;
    const Bytes b_bytes = product.columns * product.depth * fractal_bytes;
    thread_local ByteBuffer room;
    if (room.size() < 2 * (a_bytes + b_bytes)) room = ByteBuffer(2 * (a_bytes + b_bytes));
    std::byte* a = room.data();
    std::byte* b = a + 2 * a_bytes;
    vectorised(isa, [=] {
        for (Bytes at = 0; at < a_bytes; at += a_row_bytes)
            split_nibbles<0>(a + 2 * at, a + 2 * at + a_row_bytes, product.a + at, a_row_bytes);
        split_nibbles<l0b_bias>(b, b + b_bytes, product.b, b_bytes);
    });
    product.a = a;
    product.b = b;
    product.depth *= 2;
    product.holds_int4 = true;
    return product;
}

void cancel_l0b_bias([[maybe_unused]] HostIsa isa, const Int8Product& product, std::byte* row_starts) {
#ifdef __x86_64__
    if (isa != HostIsa::portable) return detail::cancel_l0b_bias_avx2(product, row_starts);
#endif
    for (Elements row = 0; row < round_up(product.rows, fractal_rows); ++row) {
        std::int32_t sum = 0;
        for (Fractals step = 0; step < product.depth; ++step) {
            for (Elements i = 0; i < int8_depth; ++i)
                sum += load<std::int8_t>(product.a_row(row) + step * fractal_bytes, i);
        }
        store(row_starts, row, -l0b_bias * sum);
    }
}

void multiply([[maybe_unused]] HostIsa isa, const Int8Product& product, [[maybe_unused]] Prefetcher& next) {
#ifdef __x86_64__
    if (isa == HostIsa::avx512_vnni) return detail::multiply_avx512(product, next);
    if (isa == HostIsa::avx2 && product.holds_int4) return detail::multiply_int4_avx2(product, next);
    if (isa == HostIsa::avx2) return detail::multiply_avx2(product, next);
#endif
    multiply_portable(product);
}

}  // namespace cubesim
