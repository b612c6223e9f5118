// Single instructions on one core, with each of the host's instruction sets.
#include "model/units/units.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/numbers/elements.hpp"
#include "model/host/int8_product.hpp"
#include "model/host/lane_casts.hpp"

namespace cubesim {
namespace {

class Units : public testing::TestWithParam<HostIsa> {
protected:
    void SetUp() override {
        if (GetParam() > best_host_isa()) GTEST_SKIP() << "this processor has no " << name_of(GetParam());
    }

    Soc soc_ = load_soc("310P3");
    ChipState chip_{soc_, {}, OverflowMode::inf_nan, GetParam()};
    CoreState core_{chip_, CoreKind::unified};
};

TEST_P(Units, MmadIsExactForRaggedSizesAndExtremeBytes) {
    std::mt19937 random(1);
    for (int run = 0; run < 120; ++run) {
        const Elements m = 2 + random() % 70;
        const Elements n = 1 + random() % 130;
        const Elements k = 1 + random() % 200;
        // A is NZ with 80 rows at 0, and B is NZ with 144 rows of its columns behind it; the rest is poison.
        constexpr Bytes b_start = 32 * kib;
        std::byte* l1 = core_.at(Space::l1, 0);
        for (Bytes i = 0; i < 2 * b_start + 8 * kib; ++i)
            l1[i] = static_cast<std::byte>(run % 3 == 0 ? random() : random() % 8 == 0 ? 0x7F : 0x80);
        if (run % 5 == 0) std::memset(l1 + data_block_bytes, 0, 9 * data_block_bytes);  // rows of zeros
        const Fractals wide = ceil_div(n, fractal_rows);
        execute(Load3d{0, 0, 80, 0, 0, round_up(m, fractal_rows), round_up(k, int8_depth)}, core_);
        for (Fractals step = 0; step < ceil_div(k, int8_depth); ++step) {
            execute(Load2d{{Space::l0b, step * wide * fractal_bytes}, b_start + step * 144 * data_block_bytes, wide},
                    core_);
        }
        execute(Mmad{0, 0, 0, m, n, k}, core_);
        execute(Mmad{0, 0, 0, m, n, k, SumsFrom::l0c}, core_);
        for (Elements row = 0; row < m; ++row) {
            for (Elements column = 0; column < n; ++column) {
                std::int32_t sum = 0;
                for (Elements i = 0; i < k; ++i)
                    sum += load<std::int8_t>(l1, nz_offset(80, row, i)) *
                           load<std::int8_t>(l1 + b_start, nz_offset(144, column, i));
                ASSERT_EQ(
                    load<std::int32_t>(core_.at(Space::l0c, sum_row_offset(m, row, column)), column % fractal_rows),
                    2 * sum)
                    << m << " " << n << " " << k;
            }
        }
    }
}

TEST_P(Units, EveryHalfFloatSurvivesTheVectorUnitsCasts) {
    constexpr Elements count = 1 << 14;
    constexpr Bytes wide = 64 * kib;
    constexpr Bytes back = 192 * kib;
    for (const DType dtype : {DType::float16, DType::bfloat16}) {
        for (Elements first = 0; first < 1 << 16; first += count) {
            for (Elements i = 0; i < count; ++i) store<std::uint16_t>(core_.at(Space::ub, 0), i, first + i);
            execute(VectorOp{.to = DType::float32, .from = dtype, .dst = {wide}, .a = {0}, .lanes = count}, core_);
            execute(VectorOp{.to = dtype, .from = DType::float32, .dst = {back}, .a = {wide}, .lanes = count}, core_);
            for (Elements i = 0; i < count; ++i) {
                const float value = load_float(dtype, core_.at(Space::ub, 0), i);
                const std::uint32_t quiet = std::isnan(value) && dtype == DType::float16 ? 1U << 22 : 0;
                ASSERT_EQ(load<std::uint32_t>(core_.at(Space::ub, wide), i),
                          std::bit_cast<std::uint32_t>(value) | quiet)
                    << first + i;
                const int saturated = std::isnan(value) ? 0 : std::isinf(value) ? first + i - 1 : first + i;
                ASSERT_EQ(load<std::uint16_t>(core_.at(Space::ub, back), i), saturated) << first + i;
            }
        }
    }
}

TEST_P(Units, TheHostsOwnRoundingToFloat16IsOurs) {
    // Every pattern of the bits that are kept, with a rest that is nothing, just short of a tie, a tie, and just past
    // one.
    std::vector<std::uint32_t> floats;
    for (std::uint32_t kept = 0; kept < 1U << 19; ++kept) {
        for (const std::uint32_t rest : {0, 0xFFF, 0x1000, 0x1001}) floats.push_back(kept << 13 | rest);
    }
    std::vector<std::uint16_t> halves(floats.size());
    for (const OverflowMode mode : {OverflowMode::inf_nan, OverflowMode::saturate}) {
        round_to_float16(GetParam(), std::as_writable_bytes(std::span(halves)).data(),
                         std::as_bytes(std::span(floats)).data(), std::ssize(floats), mode);
        EXPECT_TRUE(std::ranges::equal(halves, floats, {}, {}, [=](std::uint32_t bits) {
            return Float16::round(std::bit_cast<float>(bits), mode);
        }));
    }
}

#ifdef __x86_64__
TEST(Vnni, EachRowStartsFromWhatCancelsTheBiasOfL0b) {
    if (best_host_isa() == HostIsa::portable) GTEST_SKIP() << "this processor has no avx2";
    std::mt19937 random(2);
    std::vector<std::byte> a(2 * 128 * fractal_bytes);
    for (std::size_t i = 0; i < a.size(); ++i)
        a[i] = static_cast<std::byte>(i % fractal_bytes < data_block_bytes ? 0x80 : random());
    const Int8Product product{.a = a.data(), .rows = 30, .depth = 128};
    std::array<std::int32_t, 32> starts{};
    cancel_l0b_bias(best_host_isa(), product, reinterpret_cast<std::byte*>(starts.data()));
    for (Elements row = 0; row < product.rows; ++row) {
        std::int32_t sum = 0;
        for (Elements i = 0; i < 4096; ++i)
            sum += load<std::int8_t>(product.a_row(row) + i / 32 * fractal_bytes, i % 32);
        EXPECT_EQ(starts[row], -128 * sum);
    }
}
#endif

INSTANTIATE_TEST_SUITE_P(Host, Units, testing::Values(HostIsa::portable, HostIsa::avx2, HostIsa::avx512_vnni),
                         [](const auto& info) { return std::string(name_of(info.param)); });

}  // namespace
}  // namespace cubesim
