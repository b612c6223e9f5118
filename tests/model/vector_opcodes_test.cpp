// Each vector opcode against arithmetic in double, with each of the host's instruction sets.
#include <gtest/gtest.h>

#include <bitset>
#include <cmath>
#include <map>
#include <random>

#include "base/error.hpp"
#include "base/numbers/elements.hpp"
#include "model/text/listing.hpp"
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
    {"BLOCK_MAX", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::max(a, b); }},
    {"BLOCK_MIN", [](double a, double b) { return std::isunordered(a, b) ? NAN : std::min(a, b); }},
    {"BLOCK_SUM", [](double a, double b) { return a + b; }},
    {"PAIR_SUM", [](double a, double b) { return a + b; }},
    {"NOT", [](double a, double /*b*/) { return -a - 1; }},
    {"LRELU", [](double a, double b) { return a < 0 ? a * b : a; }},
    {"DUP", [](double /*a*/, double b) { return b; }},
    {"BRCB", [](double a, double /*b*/) { return a; }},
    {"VCOPY", [](double a, double /*b*/) { return a; }},
};

constexpr std::array lane_types{DType::int4,    DType::int8,     DType::uint8,  DType::int16,
                                DType::uint16,  DType::int32,    DType::uint32, DType::int64,
                                DType::float16, DType::bfloat16, DType::float32};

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

    /// Its blocks lie together or apart, and its lanes may end within one, be masked, or be counted off.
    VectorOp random_layout(VectorOp op) {
        const VectorForm form = op.form();
        const auto block_pitch = [&](unsigned minimum) { return 32 * Bytes(minimum + random_() % (3 - minimum)); };
        op.repeats = 1 + random_() % 5;
        op.lanes = form == VectorForm::spread ? lanes_per_repeat(op) : 1 + random_() % lanes_per_repeat(op);
        if (op.from == DType::int4 || op.to == DType::int4) op.lanes = round_up(op.lanes, 2);
        op.a = {0, 512, form == VectorForm::spread ? 32 : block_pitch(0)};
        op.b = {8 * kib, 512 * Bytes(random_() % 2), block_pitch(0)};
        op.dst = {16 * kib, 512, form == VectorForm::reduce ? 32 : block_pitch(1)};
        const auto kind = form == VectorForm::spread ? 0 : random_() % 3;
        const bool has_int4 = op.from == DType::int4 || op.to == DType::int4;
        if (kind == 1) {
            const auto bits = [&] { return has_int4 ? 3 * (random_() & 0x5555555555555555) : random_() & random_(); };
            op.mask = {bits(), bits()};
            (op.lanes > 64 ? op.mask.high : op.mask.low) |= (has_int4 ? 3ULL : 1ULL) << (op.lanes - 1 - has_int4) % 64;
        } else if (kind == 2) {
            op.count = (op.repeats - 1) * lanes_per_repeat(op) + op.lanes;
            op.lanes = lanes_per_repeat(op);
        }
        return op;
    }

    static bool takes(const VectorOp& op, Count repeat, Elements lane) {
        const std::bitset<64> half = lane < 64 ? op.mask.low : op.mask.high;
        return lane < op.lanes && half[lane % 64] && (op.count == 0 || repeat * op.lanes + lane < op.count);
    }

    /// It must be legal, and write just the bytes that it says.
    void run(const VectorOp& op) {
        ASSERT_NO_THROW(op.check({capabilities_of(soc_), CoreKind::vector})) << describe(op, {});
        constexpr Bytes span = 4 * kib;
        std::vector<bool> changed(span);
        for (const int filler : {0x5A, 0xA5}) {
            std::memset(core_.at(Space::ub, op.dst.start), filler, span);
            execute(op, core_);
            for (Bytes at = 0; at < span; ++at)
                changed[at] = changed[at] || *core_.at(Space::ub, op.dst.start + at) != std::byte(filler);
        }
        std::vector<bool> stated(span);
        op.accesses([&](const Access& access) {
            access.for_each_run([&](Bytes first, Bytes end) {
                if (access.use == Use::write) std::fill_n(stated.begin() + (first - op.dst.start), end - first, true);
            });
        });
        ASSERT_TRUE(changed == stated) << describe(op, {});
    }

    void expect_lane(const VectorOp& op, Count repeat, Elements index, double exact) {
        const double found = get(op.dst, op.to, repeat, index);
        const double wanted = value_of(op.to, bits_of(op.to, exact));
        const bool same_sign = std::signbit(found) == std::signbit(wanted) || op.form() == VectorForm::reduce;
        ASSERT_TRUE(std::isnan(wanted) ? std::isnan(found) : found == wanted && same_sign)
            << op.mnemonic() << " " << name_of(op.from) << " to " << name_of(op.to) << ": " << found << " for "
            << wanted;
    }

    static double combined(const VectorOp& op, LaneRule rule, double left, double right) {
        double both = rule(left, right);
        if (op.to == DType::float16 && std::isfinite(both)) both = std::clamp(both, -65504.0, 65504.0);
        return value_of(op.to, bits_of(op.to, both));
    }

    /// The `width` lanes from `first`, or those of them that take part, as a tree whose every node rounds.
    std::optional<double> reduced(const VectorOp& op, LaneRule rule, Count repeat, Elements first, Elements width) {
        if (width == 1)
            return takes(op, repeat, first) ? std::optional(get(op.a, op.from, repeat, first)) : std::nullopt;
        const std::optional<double> left = reduced(op, rule, repeat, first, width / 2);
        const std::optional<double> right = reduced(op, rule, repeat, first + width / 2, width / 2);
        return left && right ? combined(op, rule, *left, *right) : left ? left : right;
    }

    void expect_rule(const VectorOp& op, LaneRule rule) {
        const double scalar = value_of(op.to, bits_of(op.to, op.scalar.constant().as_float()));
        const Elements width =
            op.mnemonic().starts_with("PAIR") ? 2 : (op.mnemonic().starts_with("BLOCK") ? 32 : 256) / size_of(op.to);
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            for (Elements i = 0; i < op.lanes; ++i) {
                if (!takes(op, repeat, i)) continue;
                if (op.form() == VectorForm::reduce) {
                    expect_lane(op, repeat, i / width, *reduced(op, rule, repeat, i / width * width, width));
                    continue;
                }
                const double a =
                    get(op.a, op.from, repeat, op.form() == VectorForm::spread ? i * size_of(op.to) / 32 : i);
                expect_lane(op, repeat, i, rule(a, reads_b(op.opcode) ? get(op.b, op.from, repeat, i) : scalar));
            }
        }
    }

    std::mt19937_64 random_{1};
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
                ASSERT_NO_FATAL_FAILURE(this->run(op));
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
            const VectorOp op{
                .opcode = opcode, .to = DType::float16, .from = DType::float16, .dst = {64 * kib}, .lanes = 0x8000};
            for (Elements i = 0; i < op.lanes; ++i) store<std::uint16_t>(core_.at(Space::ub, 0), i, sign | i);
            execute(op, core_);
            ASSERT_NO_FATAL_FAILURE(expect_rule(op, lane_rules.at(op.mnemonic())));
        }
    }
}

TEST_P(VectorOpcodes, AReductionGivesTheFirstIndexOrATotalInOrder) {
    for (int round = 0; round < 80; ++round) {
        const DType dtype = round % 2 == 0 ? DType::float16 : DType::float32;
        const auto to = static_cast<ReduceTo>(1 + round / 2 % 4);
        const VectorOpcode opcode = to == ReduceTo::total ? VectorOpcode::reduce_sum
                                    : round < 40          ? VectorOpcode::reduce_max
                                                          : VectorOpcode::reduce_min;
        fill_sources(dtype, 100);
        VectorOp op = random_layout({.opcode = opcode, .to = dtype, .from = dtype, .reduce_to = to});
        if (round % 3 > 0) op.a = {256 * size_of(dtype), 0, round % 3 == 1 ? 0 : 32};  // no NaN, and with 0, ties
        if (to == ReduceTo::total) op.dst.pitch = 0;
        ASSERT_NO_FATAL_FAILURE(run(op));
        const LaneRule rule = lane_rules.at(op.mnemonic());
        double total = 0;
        for (Count repeat = 0; repeat < op.repeats; ++repeat) {
            const double value = *reduced(op, rule, repeat, 0, lanes_per_repeat(op));
            total = combined(op, rule, total, value);
            if (to == ReduceTo::total) continue;
            if (to != ReduceTo::index) expect_lane(op, repeat, to == ReduceTo::index_value, value);
            Elements first = 0;
            while (!takes(op, repeat, first) ||
                   (get(op.a, dtype, repeat, first) != value && !std::isnan(get(op.a, dtype, repeat, first))))
                ++first;
            EXPECT_EQ(load_bits(dtype, lane(op.dst, dtype, repeat, to == ReduceTo::value_index), 0), first);
        }
        if (to == ReduceTo::total) expect_lane(op, 0, 0, total);
    }
}

long double whole_number(long double value, Rounding rounding) {
    const long double cut = std::trunc(value);
    const long double odd = cut == value || std::fmod(cut, 2) != 0 ? cut : cut + std::copysign(1.0L, value);
    return std::array{
        std::nearbyint(value), std::round(value), std::floor(value), std::ceil(value), cut, odd}[static_cast<int>(
        rounding)];
}

long double exact_cast(long double value, const VectorOp& op) {
    if (!is_float(op.to)) {
        const long double range = std::ldexp(1, row_of(op.to).bits);
        const long double lowest = is_unsigned(op.to) ? 0 : -range / 2;
        return std::isnan(value) ? 0 : std::clamp(whole_number(value, op.rounding), lowest, lowest + range - 1);
    }
    if (op.from == op.to || value == 0 || !std::isfinite(value)) return whole_number(value, op.rounding);
    const int fraction_bits = op.to == DType::float16 ? 10 : op.to == DType::bfloat16 ? 7 : 23;
    const int max_exponent = op.to == DType::float16 ? 15 : 127;
    const long double step = std::ldexp(1, std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits);
    const long double rounded = whole_number(value / step, op.rounding) * step;
    const long double largest = std::ldexp(2 - std::ldexp(1, -fraction_bits), max_exponent);
    const bool outwards =
        op.rounding <= Rounding::away || op.rounding == (value < 0 ? Rounding::floor : Rounding::ceil);
    return outwards && is_float(op.from) ? rounded : std::clamp(rounded, -largest, largest);
}

TEST_P(VectorOpcodes, CastsRoundAsAskedAndIntegersSaturate) {
    for (const DType from : lane_types) {
        for (const DType to : lane_types) {
            for (int round = 0; can_cast(from, to) && round < 30; ++round) {
                fill_sources(from, round % 7 < 3 ? 300 : size_of(from) + size_of(to) == 12 ? 9e18 : 2e9);
                const int modes = !cast_rounds(from, to) ? 1 : from == DType::float32 && to == DType::float16 ? 6 : 5;
                const VectorOp op =
                    random_layout({.to = to, .from = from, .rounding = static_cast<Rounding>(round % modes)});
                ASSERT_NO_FATAL_FAILURE(run(op));
                for (Elements i = 0; i < op.repeats * op.lanes; ++i) {
                    const auto [repeat, index] = std::div(i, op.lanes);
                    if (!takes(op, repeat, index)) continue;
                    const double source = get(op.a, from, repeat, index);
                    const long double exact = exact_cast(source, op);
                    if (to == DType::int64) {
                        ASSERT_EQ(load<std::int64_t>(lane(op.dst, to, repeat, index)), exact);
                    } else {
                        ASSERT_NO_FATAL_FAILURE(expect_lane(op, repeat, index, exact))
                            << source << " " << describe(op, {});
                    }
                }
            }
        }
    }
}

TEST_P(VectorOpcodes, TheUpperHalfOfABufferWidensIntoAllOfIt) {
    constexpr Elements length = 1008;
    std::byte* ub = core_.at(Space::ub, 0);
    for (Elements i = 0; i < length; ++i) store<std::int16_t>(ub, length + i, i);
    VectorOp op{.from = DType::int16, .a = {2 * length}, .lanes = length};
    const InstructionRules rules{capabilities_of(soc_), CoreKind::vector};
    op.check(rules);
    execute(op, core_);
    for (Elements i = 0; i < length; ++i) ASSERT_EQ(load<float>(ub, i), i);
    op.a.start -= 32;
    EXPECT_THROW(op.check(rules), BrokenRule);
}

TEST_P(VectorOpcodes, IntegersStayExactFromConstantsAndThroughRegisters) {
    using enum DType;
    std::byte* ub = core_.at(Space::ub, 0);
    execute(ScalarStore{in_ub(4), Scalar::of_bits(-16777217), int32}, core_);
    execute(ScalarLoad{Register::token, in_ub(4), int32}, core_);
    execute(ScalarOp{ScalarOpcode::move, Register::scale, Register::token}, core_);
    execute(ScalarStore{in_ub(8), Register::scale, int64}, core_);
    EXPECT_EQ(load<std::int64_t>(ub, 1), -16777217);
    execute(VectorOp{.opcode = VectorOpcode::dup, .to = int32, .from = int32, .scalar = Register::token, .lanes = 8},
            core_);
    EXPECT_EQ(load<std::int32_t>(ub, 7), -16777217);
    execute(VectorOp{.to = float16, .from = int32, .scales = true, .scalar = 0x1p-10F, .lanes = 8}, core_);
    EXPECT_EQ(load_float(float16, ub, 7), -16384);
}

TEST_P(VectorOpcodes, AGatherFollowsItsOffsetsWithinTheBytesThatItStates) {
    std::byte* ub = core_.at(Space::ub, 0);
    for (Elements i = 0; i < 8; ++i) {
        store<std::int16_t>(ub + 64, i, 100 + i);
        store<std::uint32_t>(ub + 128, i, 2 * (7 - i));
    }
    GatherAt op{.base = 64, .offsets = 128, .lanes = 8, .dtype = DType::int16, .first = 64, .bytes = 16};
    execute(op, core_);
    for (Elements i = 0; i < 8; ++i) EXPECT_EQ(load<std::int16_t>(ub, i), 107 - i);
    op.bytes = 14;
    EXPECT_THROW(execute(op, core_), ProgramError);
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
    execute(ScalarStore{in_ub(2), 3.0F, DType::float16}, core_);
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
