// The cube's operand types and the ways in and out, as programs in text, against plain arithmetic.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <random>

#include "base/numbers/elements.hpp"
#include "model/check/hazard_check.hpp"
#include "model/isa/exactness.hpp"
#include "model/run/executor.hpp"
#include "model/text/program_text.hpp"

namespace cubesim {
namespace {

using testing::ElementsAre;
using Memory = std::vector<std::byte>;

/// Lines end in semicolons, and a BAR all follows each. a and b are inputs, and y is an allocation.
class CubeProgram : public testing::TestWithParam<HostIsa> {
protected:
    void SetUp() override {
        if (GetParam() > best_host_isa()) GTEST_SKIP() << "this processor has no " << name_of(GetParam());
    }

    /// Runs it as it comes back from its own listing, and requires that no poison reaches y.
    void run(std::string_view code, OverflowMode mode = OverflowMode::inf_nan, bool on_cube = true) {
        std::string text = fmt::format(
            "cubesim program 1\ntensor a: weight, int8 ({0})\ntensor b: weight, int8 ({0})\n"
            "tensor y: allocation, int8 ({0}), in L2\nlaunch L (1 x {1})\ncore0.{2}core0:\n",
            size, on_cube ? "cube" : "vector", on_cube ? "cube" : "vec");
        for (const char letter : code) text += letter == ';' ? "\nBAR all\n" : std::string(1, letter);
        const Program program = parse_program(program_text(soc_, parse_program(text).program, "")).program;
        EXPECT_TRUE(program.regions[2].in_l2);
        EXPECT_THAT(check_program(soc_, program), ElementsAre()) << text;
        execute_program({soc_, program}, {a_.data(), b_.data(), y_.data()}, {.overflow = mode, .host_isa = GetParam()});
    }

    /// a is (m, k) and b is (k, n), with rows of 512 bytes. y gets rows of 1024.
    void multiply(DType dtype, Elements m, Elements k, Elements n, bool by_load3d, OverflowMode mode = {}) {
        const Elements depth = fractal_depth(dtype);
        const Elements height = round_up(k, depth);
        const Fractals tile = depth / 16;
        std::string code = fmt::format(
            "ND2NZ L1:0 <- a+0, {} rows x {} B, pitch 512, height 64;ND2NZ L1:65536 <- b+0, {} rows x {} B, pitch 512, "
            "height {};",
            m, bytes_for(k, dtype), round_up(k, 2), bytes_for(n, dtype), height);
        code += m == 1 ? "COPY L1:0 <- a+0, 512 B;LOAD2D L0A:0 <- L1:0, repeat 1, stride 1, gap 0;"
                       : fmt::format("LOAD3D L0A:0 <- L1:0, {} x {} from (0, 0), height 64;", round_up(m, 16),
                                     bytes_for(height, dtype));
        if (by_load3d)
            code += fmt::format("LOAD3D L0B:0 <- L1:65536, {0} x {1} from (0, 0), height {0};", height,
                                2 * round_up(n, 16));
        for (Fractals step = 0; !by_load3d && step < height / depth; ++step) {
            code +=
                fmt::format("LOAD2DT L0B:{} <- L1:{}, repeat {}, stride {}, gap {}, {};", step * 32 * round_up(n, 16),
                            65536 + step * tile * 512, ceil_div(n, depth), height / depth, tile - 1, name_of(dtype));
        }
        run(code + fmt::format("MMAD L0C:0 <- L0A:0, L0B:0, m{0} n{1} k{2}, init zero, {3};"
                               "FIXPIPE y+0 <- L0C:0, {0} x {1}, pitch 1024 B, {4};",
                               m, n, k, name_of(dtype), is_float(dtype) ? "float32 to float32" : "raw"),
            mode);
    }

    static void put(Memory& memory, DType dtype, Elements row, Elements column, float value) {
        store_bits(dtype, &memory[row * 512], column, float_bits(dtype, value));
    }
    static double get(const Memory& memory, DType dtype, Elements row, Elements column) {
        if (is_float(dtype)) return load_float(dtype, &memory[row * 512], column);
        if (dtype == DType::int8) return load<std::int8_t>(&memory[row * 512], column);
        const int nibble = load<std::uint8_t>(&memory[row * 512], column / 2) >> column % 2 * 4 & 15;
        return nibble < 8 ? nibble : nibble - 16;
    }
    void randomise(DType dtype) {
        std::normal_distribution<float> normal;
        for (Memory* memory : {&a_, &b_}) {
            for (Bytes at = 0; at < size; at += 2)
                store<std::uint16_t>(&(*memory)[at], 0,
                                     is_float(dtype) ? float_bits(dtype, normal(random_)) : random_());
        }
    }
    /// The sum of a row of bfloat16.
    float sum_of(const std::vector<std::pair<Elements, float>>& row, OverflowMode mode = {}) {
        std::ranges::fill(a_, std::byte{});
        for (Elements k = 0; k < 32; ++k) put(b_, DType::bfloat16, k, 0, 1);
        for (const auto& [k, value] : row) put(a_, DType::bfloat16, 0, k, value);
        multiply(DType::bfloat16, 2, 32, 1, true, mode);
        return load<float>(y_.data());
    }

    static constexpr Bytes size = 128 * kib;
    Soc soc_ = load_soc("910B3");
    Memory a_ = Memory(size);
    Memory b_ = Memory(size);
    Memory y_ = Memory(size);
    std::mt19937 random_{1};
};

TEST_P(CubeProgram, EveryTypeGivesItsSumsForRaggedSizesAndASingleRow) {
    for (const DType dtype : {DType::int4, DType::int8, DType::float16, DType::bfloat16}) {
        randomise(dtype);
        for (int turn = 0; turn < 10; ++turn) {
            const Elements m = turn % 4 == 0 ? 1 : 2 + random_() % 40;
            const Elements k = 1 + random_() % 150;
            const Elements n = 1 + random_() % 140;
            multiply(dtype, m, k, n, is_float(dtype) && turn % 2 == 0);
            for (Elements i = 0; i < m * n; ++i) {
                double sum = 0;
                for (Elements depth = 0; depth < k; ++depth) {
                    sum += get(a_, dtype, i / n, depth) * get(b_, dtype, depth, i % n);
                    if (is_float(dtype) && (depth % 16 == 15 || depth == k - 1)) sum = static_cast<float>(sum);
                }
                const std::byte* row = &y_[i / n * 1024];
                ASSERT_EQ(is_float(dtype) ? load<float>(row, i % n) : 1.0 * load<std::int32_t>(row, i % n), sum)
                    << name_of(dtype) << " " << m << " " << k << " " << n;
            }
        }
    }
}

TEST_P(CubeProgram, FloatSumsAreWideWithinSixteenProductsAndRoundedBetween) {
    EXPECT_EQ(sum_of({{0, 0x1p24}, {1, 1}, {2, 1}}), 0x1p24 + 2);
    EXPECT_EQ(sum_of({{0, 0x1p24}, {1, 3}}), 0x1p24 + 4);
    EXPECT_EQ(sum_of({{0, 0x1p24}, {1, 1}, {16, 1}}), 0x1p24);
    EXPECT_EQ(sum_of({{0, 0x1p30}, {1, 1}, {2, -0x1p30}}), 1);
    EXPECT_EQ(sum_of({{0, 0x1p-130}}), 0x1p-130);
    EXPECT_EQ(sum_of({{0, 0x1p127}, {1, 0x1p127}}), INFINITY);
    EXPECT_EQ(sum_of({{0, 0x1p127}, {1, 0x1p127}}, OverflowMode::saturate), std::numeric_limits<float>::max());
    EXPECT_TRUE(std::isnan(sum_of({{0, NAN}})));
    EXPECT_EQ(sum_of({{0, NAN}}, OverflowMode::saturate), 0);
}

TEST_P(CubeProgram, ATransposedXAndAWidenedBiasLeaveThroughReluRoundedAndAdded) {
    constexpr DType half = DType::float16;
    for (Elements i = 0; i < 49 * 48; ++i) {
        put(a_, half, i / 48, i % 48, static_cast<float>(random_() % 9) - 4);
        put(b_, half, i / 48, i % 48, static_cast<float>(random_() % 9) - 4);
    }
    for (const char* load_a : {"LOAD3D L0A:0 <- L1:0, 32 x 96 from (0, 0), height 32, transposed;",
                               "LOAD2DT L0A:0 <- L1:0, repeat 6, stride 1, gap 0, float16;"}) {
        for (Bytes at = 0; at < size; at += 2) store<std::uint16_t>(&y_[at], 0, float_bits(DType::bfloat16, 1));
        run(
            fmt::format("ND2NZ L1:0 <- a+0, 32 rows x 96 B, pitch 512, height 32;{}"
                        "ND2NZ L1:8192 <- b+0, 32 rows x 64 B, pitch 512, height 32;LOAD3D L0B:0 <- L1:8192, 32 x 64 "
                        "from (0, 0), height 32;"
                        "COPY L1:16384 <- b+24576, 64 B;LOAD_BT BT:192 <- L1:16384, 128 B, from float16;"
                        "MMAD L0C:0 <- L0A:0, L0B:0, m48 n32 k32, init bias at BT:192, float16;"
                        "FIXPIPE y+0 <- L0C:320, 40 x 30, height 48, pitch 512 B, float32 to bfloat16, relu, atomic;",
                        load_a));
        for (Elements i = 0; i < 41 * 32; ++i) {
            double sum = get(b_, half, 48, i % 32);
            for (Elements k = 0; k < 32; ++k) sum += get(a_, half, k, i / 32 + 5) * get(b_, half, k, i % 32);
            ASSERT_EQ(get(y_, DType::bfloat16, i / 32, i % 32),
                      1 + (i / 32 < 40 && i % 32 < 30 ? std::max(sum, 0.0) : 0))
                << i;
        }
    }
}

TEST_P(CubeProgram, ScaleWordsMayLieAnywhereInTheirTable) {
    for (Elements column = 0; column < 16; ++column) {
        store<std::int32_t>(a_.data(), column, column - 4);
        store<std::uint64_t>(b_.data(), column, std::bit_cast<std::uint32_t>(0.5F * column));
    }
    run("FILL L1:0 <- 0, 512 B;LOAD2D L0A:0 <- L1:0, repeat 1, stride 1, gap 0;LOAD2D L0B:0 <- L1:0, repeat 1, stride "
        "1, gap 0;"
        "COPY L1:0 <- a+0, 64 B;LOAD_BT BT:64 <- L1:0, 64 B;COPY L1:0 <- b+0, 128 B;LOAD_FB FB:256 <- L1:0, 128 B;"
        "MMAD L0C:0 <- L0A:0, L0B:0, m2 n16 k32, init bias at BT:64;"
        "FIXPIPE y+0 <- L0C:0, 1 x 16, pitch 32 B, float16 by table at FB:256, relu;");
    for (Elements column = 0; column < 16; ++column)
        EXPECT_EQ(get(y_, DType::float16, 0, column), std::max<Elements>(column - 4, 0) * 0.5 * column);
}

TEST_P(CubeProgram, RowsMayLieApartInL1) {
    randomise(DType::int8);
    run("ND2NZ L1:0 <- a+0, 20 rows x 70 B, pitch 512, height 1, row stride 3;COPY y+0 <- L1:0, 1920 B;");
    for (Elements i = 0; i < 20 * 96; ++i) ASSERT_EQ(y_[i], i % 96 < 70 ? a_[i / 96 * 512 + i % 96] : std::byte{}) << i;
}

TEST_P(CubeProgram, PaddingSurroundsEachBurstUpToTheEndOfItsBlock) {
    randomise(DType::int8);
    run("COPY UB:0 <- a+0, 2 x 26 B, pitch 64 <- 512, padded 4 and 4 with 0x04030201;COPY y+0 <- UB:0, 128 B;", {},
        false);
    for (Elements i = 0; i < 128; ++i) {
        const bool is_data = i % 64 >= 4 && i % 64 < 30;
        ASSERT_EQ(y_[i], is_data ? a_[i / 64 * 512 + i % 64 - 4] : static_cast<std::byte>(i % 4 + 1)) << i;
    }
}

TEST(CubePoison, ADepthThatWasNeverLoadedSpoilsOnlyAProductThatReachesIt) {
    for (const char* dtype : {"int4", "float16"}) {
        const auto assumed = [&](Elements k) {
            return check_program(
                load_soc("910B3"),
                parse_program(
                    fmt::format(
                        "cubesim program 1\ntensor y: allocation, int8 (64)\nlaunch L (1 x cube)\ncore0.cubecore0:\n"
                        "FILL L1:0 <- 0, 320 B\nBAR all\nLOAD2D L0A:0 <- L1:0, repeat 1, stride 1, gap 0\n"
                        "LOAD2DT L0B:0 <- L1:0, repeat 1, stride 1, gap 3, {1}\nBAR all\n"
                        "MMAD L0C:0 <- L0A:0, L0B:0, m2 n16 k{0}, init zero, {1}\nBAR all\n"
                        "FIXPIPE y+0 <- L0C:0, 1 x 16, pitch 64 B, raw",
                        k, dtype))
                    .program);
        };
        EXPECT_THAT(assumed(10), ElementsAre()) << dtype;
        EXPECT_THAT(assumed(11), ElementsAre(testing::HasSubstr("uninitialized"))) << dtype;
    }
}

TEST(Exactness, FloatProductsAndExpAreOnlyWithinATolerance) {
    EXPECT_NE(why_inexact(Mmad{.operands = DType::bfloat16}), "");
    EXPECT_NE(why_inexact(VectorOp{.opcode = VectorOpcode::exp}), "");
    EXPECT_EQ(why_inexact(Mmad{.operands = DType::int4}), "");
    EXPECT_EQ(why_inexact(VectorOp{.opcode = VectorOpcode::mul}), "");
}

INSTANTIATE_TEST_SUITE_P(Host, CubeProgram, testing::Values(HostIsa::portable, HostIsa::avx2, HostIsa::avx512_vnni),
                         [](const auto& info) { return std::string(name_of(info.param)); });

}  // namespace
}  // namespace cubesim
