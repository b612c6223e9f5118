// Each vector opcode against arithmetic in double, with each of the host's instruction sets.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "base/numbers/elements.hpp"
#include "model/units/units.hpp"

namespace cubesim {
namespace {

using LaneRule = double (*)(double a, double b);

/// What each opcode makes of a lane of `a`, and of a lane of `b` or the scalar. A new opcode needs a line here.
const std::map<std::string_view, LaneRule> lane_rules{
    {"MUL", [](double a, double b) { return a * b; }},
    {"ADD", [](double a, double b) { return a + b; }},
    {"SUB", [](double a, double b) { return a - b; }},
    {"DIV", [](double a, double b) { return a / b; }},
    {"MAX", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::max(b, a); }},
    {"MIN", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::min(b, a); }},
    {"OR", [](double a, double b) -> double { return static_cast<std::int64_t>(a) | static_cast<std::int64_t>(b); }},
    {"MULS", [](double a, double b) { return a * b; }},
    {"ADDS", [](double a, double b) { return a + b; }},
    {"ABS", [](double a, double /*b*/) { return std::abs(a); }},
    {"REDUCE_MAX", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::max(a, b); }},
    {"REDUCE_MIN", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::min(a, b); }},
    {"REDUCE_SUM", [](double a, double b) { return a + b; }},
    {"EXP", [](double a, double /*b*/) { return std::exp(a); }},
    {"LN", [](double a, double /*b*/) { return std::log(a); }},
    {"SQRT", [](double a, double /*b*/) { return std::sqrt(a); }},
    {"RELU", [](double a, double /*b*/) { return a > 0 || std::isnan(a) ? a : 0; }},
    {"MAXS", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::max(b, a); }},
    {"MINS", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::min(b, a); }},
    {"AND", [](double a, double b) -> double { return static_cast<std::int64_t>(a) & static_cast<std::int64_t>(b); }},
    {"SHL", [](double a, double b) { return a * std::exp2(b); }},
    {"SHR", [](double a, double b) { return std::floor(a / std::exp2(b)); }},
    {"DUP", [](double /*a*/, double b) { return b; }},
    {"BRCB", [](double a, double /*b*/) { return a; }},
    {"VCOPY", [](double a, double /*b*/) { return a; }},
};

constexpr std::array lane_types{DType::int4,  DType::int8,   DType::uint8,   DType::int16,    DType::uint16,
                                DType::int32, DType::uint32, DType::float16, DType::bfloat16, DType::float32};

class VectorOpcodes : public testing::TestWithParam<HostIsa> {
protected:
    void SetUp() override {
        if (GetParam() > best_host_isa()) GTEST_SKIP() << "this processor has no " << name_of(GetParam());
    }

    std::byte* lane(const VectorOperand& operand, DType dtype, Count repeat, Elements index) {
        const Bytes byte = index * row_of(dtype).bits / 8;
        return core_.at(Space::ub,
                        operand.start + repeat * operand.pitch + byte / 32 * operand.block_pitch + byte % 32);
    }
    double get(const VectorOperand& operand, DType dtype, Count repeat, Elements index) {
        return value_of(dtype,
                        load_bits(dtype, lane(operand, dtype, repeat, index), dtype == DType::int4 ? index % 2 : 0));
    }
    static std::uint64_t bits_of(DType dtype, double value) {
        if (dtype == DType::float16 && std::isfinite(value)) {
            const double step = std::ldexp(1, std::max(std::ilogb(value), -14) - 10);
            value = std::nearbyint(value / step) * step;
        }
        return is_float(dtype) ? float_bits(dtype, static_cast<float>(value)) : static_cast<std::int64_t>(value);
    }

    /// Ordinary numbers, ties, zeros, infinities, NaNs and the ends of each integer type, in the first 16 KiB.
    void fill_sources(DType dtype, double largest) {
        const auto odd_ones = std::to_array<double>({0,          -0.0,  0.5,    -0.5,    1.5,      2.5,       -2.5,
                                                     0.49999997, 127.5, -128.5, 32767.5, -32769,   65520,     0x1p31,
                                                     -0x1p31,    3e9,   1e-7,   1e-40,   INFINITY, -INFINITY, NAN});
        for (Elements i = 0; i < elements_in(16 * kib, dtype); ++i) {
            const double plain = std::uniform_real_distribution<>(-largest, largest)(random_) / (1 << random_() % 12);
            const bool odd = is_float(dtype) && random_() % 64 < (i % 512 < 256 ? 16U : 0U);
            store_bits(dtype, core_.at(Space::ub, 0), i,
                       bits_of(dtype, odd ? odd_ones[random_() % odd_ones.size()] : plain));
        }
    }

    /// Its blocks lie together or apart, and its lanes may end within one.
    VectorOp random_layout(VectorOp op) {
        const VectorForm form = op.form();
        const auto block_pitch = [&](unsigned minimum) { return 32 * Bytes(minimum + random_() % (3 - minimum)); };
        op.repeats = 1 + random_() % 5;
        op.lanes = form == VectorForm::spread ? lanes_per_repeat(op) : 1 + random_() % lanes_per_repeat(op);
        if (op.from == DType::int4 || op.to == DType::int4) op.lanes = round_up(op.lanes, 2);
        op.a = {0, 512, form == VectorForm::spread ? 32 : block_pitch(0)};
        op.b = {8 * kib, 512 * Bytes(random_() % 2), block_pitch(0)};
        op.dst = {16 * kib, form == VectorForm::reduce ? size_of(op.to) : 512, block_pitch(1)};
        return op;
    }

    void expect_lane(const VectorOp& op, Count repeat, Elements index, double exact) {
        const double found = get(op.dst, op.to, repeat, index);
        const double wanted = value_of(op.to, bits_of(op.to, exact));
        const bool same_sign = std::signbit(found) == std::signbit(wanted) || op.form() == VectorForm::reduce;
        ASSERT_TRUE(std::isnan(wanted) ? std::isnan(found) : found == wanted && same_sign)
            << op.mnemonic() << " " << name_of(op.from) << " to " << name_of(op.to) << ": " << found << " for "
            << wanted;
    }

    /// The `width` lanes from `first`, or those of them that there are, as a tree whose every node rounds.
    double reduced(const VectorOp& op, LaneRule rule, Count repeat, Elements first, Elements width) {
        if (width == 1) return get(op.a, op.from, repeat, first);
        const double left = reduced(op, rule, repeat, first, width / 2);
        if (first + width / 2 >= op.lanes) return left;
        double both = rule(left, reduced(op, rule, repeat, first + width / 2, width / 2));
        if (op.to == DType::float16 && std::isfinite(both)) both = std::clamp(both, -65504.0, 65504.0);
        return value_of(op.to, bits_of(op.to, both));
    }

    void expect_rule(const VectorOp& op, LaneRule rule) {
        const double scalar = value_of(op.to, bits_of(op.to, op.scalar.constant));
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            if (op.form() == VectorForm::reduce) {
                expect_lane(op, repeat, 0, reduced(op, rule, repeat, 0, lanes_per_repeat(op)));
                continue;
            }
            for (Elements i = 0; i < op.lanes; ++i) {
                const double a =
                    get(op.a, op.from, repeat, op.form() == VectorForm::spread ? i * size_of(op.to) / 32 : i);
                expect_lane(op, repeat, i, rule(a, reads_b(op.opcode) ? get(op.b, op.from, repeat, i) : scalar));
            }
        }
    }

    std::mt19937 random_{1};
    Soc soc_ = load_soc("910B3");
    ChipState chip_{soc_, {}, OverflowMode::inf_nan, GetParam()};
    CoreState core_{chip_, CoreKind::vector};
};

TEST_P(VectorOpcodes, EachFollowsItsRuleInEveryTypeAndLayout) {
    for (const VectorOp& prototype : VectorOp::one_of_each_mnemonic()) {
        for (const DType dtype : lane_types) {
            if (!row_of(prototype.opcode).types.contains(dtype)) continue;
            for (int run = 0; run < 12; ++run) {
                fill_sources(dtype, run % 3 == 0 ? 110 : 30000);
                const VectorOp op =
                    random_layout({.opcode = prototype.opcode, .to = dtype, .from = dtype, .scalar = 3.1F});
                execute(op, core_);
                ASSERT_NO_FATAL_FAILURE(expect_rule(op, lane_rules.at(op.mnemonic())));
            }
        }
    }
}

TEST_P(VectorOpcodes, FunctionsAreExactlyRoundedForEveryFloat16AndForHardFloat32s) {
    // Of all float32, these have the exponentials that lie nearest to a tie.
    const std::array hard{0x1.fdff02p-17F, 0x1.747de2p-15F, 0x1.cd3982p-14F,  0x1.8d7cb6p-12F, 0x1.036492p+1F,
                          0x1.62b666p+1F,  -0x1p-25F,       -0x1.c1c4b8p-10F, -0x1.e1dbe2p-8F, -0x1.d2259ap+3F};
    std::memcpy(core_.at(Space::ub, 0), hard.data(), sizeof hard);
    const VectorOp exp{.opcode = VectorOpcode::exp, .dst = {64 * kib}, .lanes = hard.size()};
    execute(exp, core_);
    for (Elements i = 0; i < exp.lanes; ++i)
        EXPECT_EQ(get(exp.dst, exp.to, 0, i), static_cast<float>(std::exp(static_cast<long double>(hard[i]))));

    for (const VectorOpcode opcode : {VectorOpcode::exp, VectorOpcode::ln, VectorOpcode::sqrt}) {
        for (const unsigned sign : {0U, Float16::sign_bit}) {
            const VectorOp op{opcode, DType::float16, DType::float16, {}, {}, {64 * kib}, {}, {}, 0x8000};
            for (Elements i = 0; i < op.lanes; ++i) store<std::uint16_t>(core_.at(Space::ub, 0), i, sign | i);
            execute(op, core_);
            ASSERT_NO_FATAL_FAILURE(expect_rule(op, lane_rules.at(op.mnemonic())));
        }
    }
}

double exact_cast(double value, const VectorOp& op) {
    if (is_float(op.to))
        return !is_float(op.from) && op.to == DType::float16 ? std::clamp(value, -65504.0, 65504.0) : value;
    const std::array rounded{std::nearbyint(value), std::round(value), std::floor(value), std::ceil(value),
                             std::trunc(value)};
    const double range = std::ldexp(1, row_of(op.to).bits);
    const double lowest = is_unsigned(op.to) ? 0 : -range / 2;
    return std::isnan(value) ? 0 : std::clamp(rounded[static_cast<int>(op.rounding)], lowest, lowest + range - 1);
}

TEST_P(VectorOpcodes, CastsRoundAsAskedAndIntegersSaturate) {
    for (const DType from : lane_types) {
        for (const DType to : lane_types) {
            for (int run = 0; can_cast(from, to) && run < 30; ++run) {
                fill_sources(from, run % 2 == 0 ? 300 : 2e9);
                const auto rounding = static_cast<Rounding>(is_float(to) ? 0 : run % 5);
                const VectorOp op = random_layout({.to = to, .from = from, .rounding = rounding});
                execute(op, core_);
                for (Elements i = 0; i < op.repeats * op.lanes; ++i) {
                    const double source = get(op.a, from, i / op.lanes, i % op.lanes);
                    ASSERT_NO_FATAL_FAILURE(expect_lane(op, i / op.lanes, i % op.lanes, exact_cast(source, op)))
                        << source;
                }
            }
        }
    }
}

TEST_P(VectorOpcodes, ARowNarrowsInPlaceAndFoldsOntoItsFirstLanes) {
    constexpr Elements length = 4096;
    std::byte* ub = core_.at(Space::ub, 0);
    for (Elements i = 0; i < length; ++i) store<float>(ub, i, (i * 37 % length) / 64.0F);
    execute(VectorOp{.opcode = VectorOpcode::vcopy, .dst = {16 * kib}, .lanes = length}, core_);

    execute(VectorOp{.opcode = VectorOpcode::max, .a = {256, 256}, .lanes = 64, .repeats = 63}, core_);
    execute(VectorOp{.opcode = VectorOpcode::reduce_max, .lanes = 64}, core_);
    EXPECT_EQ(load<float>(ub), (length - 1) / 64.0F);

    using enum DType;
    for (const auto& [from, to] : {std::pair{float32, int16}, {int16, float16}, {float16, int8}})
        execute(VectorOp{.to = to, .from = from, .dst = {16 * kib}, .a = {16 * kib}, .lanes = length}, core_);
    for (Elements i = 0; i < length; ++i)
        ASSERT_EQ(load<std::int8_t>(ub + 16 * kib, i), std::nearbyint((i * 37 % length) / 64.0));
}

TEST_P(VectorOpcodes, TheScalarUnitDividesAndFeedsTheVectorUnit) {
    const Register peak = numbered_register(30);
    const Register multiplier = numbered_register(31);
    execute(ScalarStore{2, 3.0F, DType::float16}, core_);
    execute(ScalarLoad{peak, in_ub(2), DType::float16}, core_);
    execute(ScalarOp{ScalarOpcode::max, peak, NAN, peak}, core_);
    execute(ScalarOp{ScalarOpcode::div, multiplier, 127.0F, peak}, core_);
    execute(VectorOp{.opcode = VectorOpcode::dup, .scalar = multiplier, .lanes = 8}, core_);
    EXPECT_EQ(load<float>(core_.at(Space::ub, 0), 7), 127.0F / 3);
}

INSTANTIATE_TEST_SUITE_P(Host, VectorOpcodes, testing::Values(HostIsa::portable, HostIsa::avx2, HostIsa::avx512_vnni),
                         [](const auto& info) { return std::string(name_of(info.param)); });

}  // namespace
}  // namespace cubesim
