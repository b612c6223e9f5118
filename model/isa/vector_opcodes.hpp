// What the vector unit can do. An opcode is a name and a row of the table below; its text, its limits, its effect, the
// hazard check and its time all follow from that row.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string_view>

#include "base/numbers/dtype.hpp"
#include "base/numbers/elementary.hpp"

namespace cubesim {

/// Which operands an opcode has, and which of their lanes make each result.
enum class VectorForm : std::uint8_t {
    convert,      ///< dst = a, in another type
    unary,        ///< dst = f(a)
    binary,       ///< dst = f(a, b)
    with_scalar,  ///< dst = f(a, scalar)
    reduce,       ///< one element of dst for each repeat, block or pair: f over those lanes of a
    fill,         ///< dst = scalar
    copy,         ///< dst = a, bit for bit
    spread,       ///< each of a repeat's 8 elements of a fills one block of dst
};

enum class ReduceOver : std::uint8_t { repeat, block, pair };

class DTypeSet {
public:
    constexpr DTypeSet(std::initializer_list<DType> dtypes) {
        for (const DType dtype : dtypes) bits_ |= 1U << static_cast<unsigned>(dtype);
    }
    constexpr bool contains(DType dtype) const { return (bits_ >> static_cast<unsigned>(dtype) & 1U) != 0; }

private:
    unsigned bits_ = 0;
};

// clang-format off
enum class VectorOpcode : std::uint8_t {
    cast, mul, add, sub, div, max, min, bit_or, muls, adds, abs, reduce_max, reduce_min, dup, brcb, vcopy,
    exp, ln, sqrt, relu, maxs, mins, reduce_sum, bit_and, shift_left, shift_right,
    block_max, block_min, block_sum, pair_sum, bit_not, leaky_relu,
};
// clang-format on

struct VectorOpcodeRow {
    std::string_view name;
    VectorForm form;
    DTypeSet types;
    double lanes_per_cycle;  ///< of 32 bits, from the vendor's manual for A2; 16-bit lanes go twice as fast
    /// float16 lanes are widened first and the result is rounded once, which is exact for these operations.
    float (*on_floats)(float a, float b) = nullptr;
    /// Lanes are extended by their type, and the result wraps.
    std::int64_t (*on_integers)(std::int64_t a, std::int64_t b) = nullptr;
    /// In place of on_floats, where a result that was rounded to float32 could round to the wrong float16.
    double (*in_double)(float a) = nullptr;
    /// How many ULP a device's result may lie from this exactly rounded one. Its own rule is not known.
    Count tolerance = 0;
    /// Of a reduction: the value that changes no result, and so stands in for a lane that is masked.
    float identity = 0;
    /// Its steps round, so that their order shows: neighbours first, then neighbouring results.
    bool as_tree = false;
    ReduceOver over = ReduceOver::repeat;
};

/// In the order of VectorOpcode.
inline constexpr std::array vector_opcodes = [] {
    using enum DType;
    using enum VectorForm;
    constexpr DTypeSet floats{float16, float32};
    constexpr DTypeSet integers{int16, uint16, int32, uint32};
    constexpr DTypeSet numbers{float16, float32, int16, int32};
    constexpr DTypeSet movable{float16, bfloat16, float32, int16, uint16, int32, uint32};
    constexpr auto product = [](auto a, auto b) { return a * b; };
    constexpr auto sum = [](auto a, auto b) { return a + b; };
    constexpr auto difference = [](auto a, auto b) { return a - b; };
    constexpr auto larger = [](auto a, auto b) { return a > b ? a : b; };
    constexpr auto smaller = [](auto a, auto b) { return a < b ? a : b; };
    constexpr auto larger_or_nan = [](float a, float b) { return std::isnan(a) || a > b ? a : b; };
    constexpr auto smaller_or_nan = [](float a, float b) { return std::isnan(a) || a < b ? a : b; };
    constexpr auto rectified = [](auto a, auto /*b*/) { return a <= 0 ? 0 : a; };
    constexpr auto shifted_left = [](auto a, auto b) { return a << std::min<std::uint64_t>(b, 32); };
    constexpr auto shifted_right = [](auto a, auto b) { return a >> std::min<std::uint64_t>(b, 32); };
    constexpr float infinity = std::numeric_limits<float>::infinity();
    // The manual's only rate for a reduction is that of a whole repeat. The others are assumed to run at full speed.
    const auto reduction = [&](std::string_view name, ReduceOver over, auto function, float identity) {
        return VectorOpcodeRow{.name = name,
                               .form = reduce,
                               .types = floats,
                               .lanes_per_cycle = over == ReduceOver::repeat ? 64.0 / 7 : 64,
                               .on_floats = function,
                               .identity = identity,
                               .as_tree = identity == 0,
                               .over = over};
    };
    // clang-format off
    return std::to_array<VectorOpcodeRow>({
        {"CAST", convert, {}, 64},  // its types are the pairs of can_cast()
        {"MUL", binary, numbers, 64, product, product},
        {"ADD", binary, numbers, 64, sum, sum},
        {"SUB", binary, numbers, 64, difference, difference},
        {.name = "DIV", .form = binary, .types = floats, .lanes_per_cycle = 32,
         .on_floats = [](float a, float b) { return a / b; }, .tolerance = 1},
        {"MAX", binary, numbers, 64, larger_or_nan, larger},
        {"MIN", binary, numbers, 64, smaller_or_nan, smaller},
        {"OR", binary, integers, 64, nullptr, [](auto a, auto b) { return a | b; }},
        {"MULS", with_scalar, numbers, 64, product, product},
        {"ADDS", with_scalar, numbers, 64, sum, sum},
        {"ABS", unary, floats, 64, [](float a, float /*b*/) { return std::fabs(a); }},
        reduction("REDUCE_MAX", ReduceOver::repeat, larger_or_nan, -infinity),
        reduction("REDUCE_MIN", ReduceOver::repeat, smaller_or_nan, infinity),
        {"DUP", fill, movable, 64},
        {"BRCB", spread, movable, 64},
        {"VCOPY", copy, movable, 64},
        {.name = "EXP", .form = unary, .types = floats, .lanes_per_cycle = 32, .in_double = exp_in_double, .tolerance = 1},
        {.name = "LN", .form = unary, .types = floats, .lanes_per_cycle = 32, .in_double = ln_in_double, .tolerance = 1},
        {.name = "SQRT", .form = unary, .types = floats, .lanes_per_cycle = 32,
         .on_floats = [](float a, float /*b*/) { return std::sqrt(a); }, .tolerance = 1},
        {"RELU", unary, {float16, float32, int32}, 64, rectified, rectified},
        {"MAXS", with_scalar, numbers, 64, larger_or_nan, larger},
        {"MINS", with_scalar, numbers, 64, smaller_or_nan, smaller},
        reduction("REDUCE_SUM", ReduceOver::repeat, sum, -0.0F),
        {"AND", binary, integers, 64, nullptr, [](auto a, auto b) { return a & b; }},
        {"SHL", with_scalar, integers, 64, nullptr, shifted_left},
        {"SHR", with_scalar, integers, 64, nullptr, shifted_right},
        reduction("BLOCK_MAX", ReduceOver::block, larger_or_nan, -infinity),
        reduction("BLOCK_MIN", ReduceOver::block, smaller_or_nan, infinity),
        reduction("BLOCK_SUM", ReduceOver::block, sum, -0.0F),
        reduction("PAIR_SUM", ReduceOver::pair, sum, -0.0F),
        {"NOT", unary, integers, 64, nullptr, [](auto a, auto /*b*/) { return ~a; }},
        {"LRELU", with_scalar, floats, 64, [](float a, float slope) { return a * (a < 0 ? slope : 1); }},
    });
    // clang-format on
}();

constexpr const VectorOpcodeRow& row_of(VectorOpcode opcode) {
    return vector_opcodes[static_cast<std::size_t>(opcode)];
}

constexpr bool reads_a(VectorOpcode opcode) { return row_of(opcode).form != VectorForm::fill; }
constexpr bool reads_b(VectorOpcode opcode) { return row_of(opcode).form == VectorForm::binary; }
constexpr bool reads_scalar(VectorOpcode opcode) {
    return row_of(opcode).form == VectorForm::with_scalar || row_of(opcode).form == VectorForm::fill;
}

constexpr bool can_cast(DType from, DType to) {
    using enum DType;
    switch (from) {
        case float32: return DTypeSet{float32, float16, bfloat16, int16, int32, int64}.contains(to);
        case float16: return DTypeSet{float32, int4, int8, uint8, int16, int32}.contains(to);
        case bfloat16:
        case int64: return to == float32 || to == int32;
        case int32: return DTypeSet{float32, float16, int16, int64}.contains(to);
        case int16: return to == float32 || to == float16;
        case int4:
        case uint8:
        case int8: return to == float16;
        default: return false;
    }
}

/// How a CAST rounds. To an integer it saturates, and turns NaN into 0. From float32 to float32 it gives a whole
/// number.
enum class Rounding : std::uint8_t { even, away, floor, ceil, trunc, odd };
constexpr auto rounding_names = std::to_array<std::string_view>({"even", "away", "floor", "ceil", "trunc", "odd"});

/// Whether a CAST has a choice of rounding. The others are exact, or, from int32 to float16, round to even.
constexpr bool cast_rounds(DType from, DType to) {
    if (is_float(from)) return from == DType::float32 || !is_float(to);
    return is_float(to) && (row_of(from).bits == row_of(to).bits || from == DType::int64);
}

}  // namespace cubesim
