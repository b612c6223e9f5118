// Every rounding, against exact rational arithmetic.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <boost/multiprecision/cpp_int.hpp>
#include <cmath>
#include <random>

#include "base/numbers/elements.hpp"
#include "model/numbers/nz_layout.hpp"
#include "model/numbers/scale_word.hpp"
#include "tests/support/reference.hpp"
#include "tests/support/reference_data.hpp"

namespace cubesim {
namespace {

using Integer = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;

/// significand x 2^exponent
struct Exact {
    Integer significand;
    int exponent = 0;

    static Exact of(double value) {
        int exponent = 0;
        const double fraction = std::frexp(value, &exponent);
        return {static_cast<std::int64_t>(std::ldexp(fraction, 53)), exponent - 53};
    }
    Exact operator*(const Exact& other) const { return {significand * other.significand, exponent + other.exponent}; }

    /// To the nearest multiple of 2^unit, ties to even.
    Exact to_multiple_of(int unit) const {
        if (unit <= exponent) return *this;
        const Integer step = Integer(1) << (unit - exponent);
        Integer steps = abs(significand) / step;
        const Integer twice_the_rest = 2 * (abs(significand) % step);
        if (twice_the_rest > step || (twice_the_rest == step && steps % 2 == 1)) ++steps;
        return {significand < 0 ? -steps : steps, unit};
    }
    Exact to_float(int fraction_bits, int min_exponent) const {
        if (significand == 0) return *this;
        return to_multiple_of(std::max(static_cast<int>(msb(abs(significand))) + exponent, min_exponent) -
                              fraction_bits);
    }
    Exact to_binary32() const { return to_float(23, -126); }
    double value() const { return std::ldexp(significand.convert_to<double>(), exponent); }
};

template <class Half>
void expect_exact_rounding(int fraction_bits, int min_exponent, double largest) {
    const auto check = [&](float value) {
        const double rounded = Exact::of(value).to_float(fraction_bits, min_exponent).value();
        ASSERT_EQ(Half::widen(Half::round(value, OverflowMode::saturate)), std::clamp(rounded, -largest, largest))
            << value;
        ASSERT_EQ(Half::widen(Half::round(value, OverflowMode::inf_nan)),
                  std::abs(rounded) > largest ? std::copysign(INFINITY, value) : rounded)
            << value;
    };
    // Every finite value, the tie above it, and the floats on either side of that tie.
    for (std::uint32_t bits = 0; bits < Half::infinity; ++bits) {
        const double value = Half::widen(bits);
        const int exponent = value == 0 ? min_exponent : std::max(std::ilogb(value), min_exponent);
        const auto tie = static_cast<float>(value + std::ldexp(0.5, exponent - fraction_bits));
        ASSERT_EQ(Half::round(static_cast<float>(-value), OverflowMode::inf_nan), bits | 0x8000);
        for (const float near : {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, INFINITY)})
            check(bits % 2 == 0 ? near : -near);
    }
    std::mt19937 random(1);
    for (int run = 0; run < 20000; ++run)
        check(std::bit_cast<float>(static_cast<std::uint32_t>(random() % 0x7F800000)));
    EXPECT_EQ(Half::widen(Half::largest), largest);
    EXPECT_EQ(Half::widen(1), std::ldexp(1.0, min_exponent - fraction_bits));
}

TEST(Numbers, Float16RoundsAsExactArithmeticDoes) { expect_exact_rounding<Float16>(10, -14, 65504); }
TEST(Numbers, BFloat16RoundsAsExactArithmeticDoes) { expect_exact_rounding<BFloat16>(7, -126, 0x1.FEp127); }

TEST(Numbers, AScaleWordRoundsThreeTimes) {
    std::mt19937_64 random(2);
    for (int run = 0; run < 50000; ++run) {
        const auto sum = static_cast<std::int32_t>(random()) >> (random() % 28);
        const float scale =
            std::ldexp(1 + static_cast<float>(random() % 1024) / 1024, -static_cast<int>(random() % 30));
        const int offset = static_cast<int>(random() % 512) - 256;
        const ScaleWord word = pack_scale(Packer::truncate, scale, static_cast<float>(offset));
        const Exact product = (Exact{sum}.to_binary32() * Exact::of(scale)).to_binary32();
        ASSERT_EQ(Float16::widen(ScaleWord::to_float16(word.scaled(sum))),
                  std::clamp(product.to_float(10, -14).value(), -65504.0, 65504.0));
        const double level = std::clamp(product.to_multiple_of(0).value(), -256.0, 255.0) + offset;
        ASSERT_EQ(static_cast<std::int8_t>(word.to_int8(word.scaled(sum))), std::clamp(level, -128.0, 127.0));
    }
}

TEST(Numbers, ThePackersDifferInScaleBitsTiesAndLength) {
    const float scale = std::bit_cast<float>(0x3F801800U);
    EXPECT_EQ(pack_scale(Packer::host, scale, 2.5F).bits, 0x40603F801800U);
    EXPECT_EQ(pack_scale(Packer::truncate, scale, 2.5F).bits, 0x40403F800000U);
    EXPECT_EQ(pack_scale(Packer::nearest, scale, -1e9F).bits, 0x60003F802000U);
    EXPECT_EQ(pack_scale(Packer::nearest, -1e-40F, NAN).bits, 0x400080000000U);
    const std::vector<float> three{1, 2, 3};
    EXPECT_EQ(pack_scales(Packer::host, three, {}).size(), 16U);
    EXPECT_EQ(ScaleWord{pack_scales(Packer::truncate, std::vector{1.0F}, three).at(2)}.offset(), 3);
}

TEST(Numbers, PublishedValuesComeOut) {
    SKIP_WITHOUT_REFERENCE("data/known_answers.csv");
    Count checked = 0;
    for (const test::Row& row : test::reference_table("data/known_answers.csv")) {
        if (row.at("expected_bits").empty()) continue;
        const auto bits = [&](const char* column) {
            return row.at(column).empty() ? 0 : std::stoull(row.at(column), nullptr, 16);
        };
        const std::string& kind = row.at("kind");
        const auto value = std::bit_cast<float>(static_cast<std::uint32_t>(bits("float32_bits")));
        std::uint64_t ours = 0;
        if (kind.starts_with("pack")) {
            const Packer packer = kind == "pack_v1"   ? Packer::host
                                  : kind == "pack_v2" ? Packer::truncate
                                                      : Packer::nearest;
            ours = pack_scale(packer, value, row.at("offset").empty() ? 0 : std::stof(row.at("offset"))).bits;
        } else if (kind == "word_to_fp16") {
            ours = ScaleWord::to_float16(ScaleWord{bits("word")}.scaled(std::stoi(row.at("acc"))));
        } else if (kind == "cast_i32_f32") {
            ours = std::bit_cast<std::uint32_t>(ScaleWord{}.shifted(std::stoi(row.at("acc"))));
        } else {
            ours = float_bits(parse_dtype(kind.substr(9, 4)), value,
                              kind.ends_with("saturating") ? OverflowMode::saturate : OverflowMode::inf_nan);
        }
        EXPECT_EQ(ours, bits("expected_bits")) << kind << " " << row.at("acc") << row.at("float32_bits");
        ++checked;
    }
    EXPECT_GE(checked, 65);
}

TEST(Numbers, NzIsTheReferencesLayoutAndComesBack) {
    EXPECT_TRUE(rc::check([] {
        const MatrixShape shape{*rc::gen::inRange(1, 4), *rc::gen::inRange(1, 70), *rc::gen::inRange(1, 100)};
        test::Blob plain(shape.bytes(Format::nd));
        for (std::size_t i = 0; i < plain.size(); ++i) plain[i] = static_cast<std::byte>(1 + i % 251);
        test::Blob nz(shape.bytes(Format::nz), std::byte{0xFF});
        test::Blob back(plain.size());
        nd_to_nz(shape, plain, nz);
        nz_to_nd(shape, nz, back);
        RC_ASSERT((nz == test::blocked(plain, shape, std::byte{0}) && back == plain));
    }));
}

}  // namespace
}  // namespace cubesim
