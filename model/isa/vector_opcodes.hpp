// What the vector unit can do. An opcode is a name and a row of the table below; its text, its limits, its effect, the
// hazard check and its time all follow from that row.
#pragma once

#include <array>
#include <cmath>
#include <initializer_list>
#include <string_view>

#include "base/numbers/dtype.hpp"

namespace cubesim {

/// Which operands an opcode has, and which of their lanes make each result.
enum class VectorForm : std::uint8_t {
    convert,      ///< dst = a, in another type
    unary,        ///< dst = f(a)
    binary,       ///< dst = f(a, b)
    with_scalar,  ///< dst = f(a, scalar)
    reduce,       ///< one element of dst for each repeat: f over the lanes of a, in pairs
    fill,         ///< dst = scalar
    copy,         ///< dst = a, bit for bit
    spread,       ///< each of a repeat's 8 elements of a fills one block of dst
};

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
};
// clang-format on

struct VectorOpcodeRow {
    std::string_view name;
    VectorForm form;
    DTypeSet types;
    double lanes_per_cycle;  ///< of 32 bits, from the vendor's manual for A2; 16-bit lanes go twice as fast
    /// float16 lanes are widened first and the result is rounded once, which is exact for these operations.
    float (*on_floats)(float a, float b) = nullptr;
    /// Integer lanes wrap.
    std::uint32_t (*on_integers)(std::uint32_t a, std::uint32_t b) = nullptr;
};

/// In the order of VectorOpcode.
inline constexpr std::array vector_opcodes = [] {
    using enum DType;
    using enum VectorForm;
    constexpr DTypeSet floats{float16, float32};
    constexpr DTypeSet integers{int16, int32};
    constexpr DTypeSet numbers{float16, float32, int16, int32};
    constexpr DTypeSet movable{float16, bfloat16, float32, int16, int32};
    constexpr auto product = [](auto a, auto b) { return a * b; };
    constexpr auto sum = [](auto a, auto b) { return a + b; };
    constexpr auto difference = [](auto a, auto b) { return a - b; };
    constexpr auto larger_or_nan = [](float a, float b) { return std::isnan(a) || a > b ? a : b; };
    constexpr auto smaller_or_nan = [](float a, float b) { return std::isnan(a) || a < b ? a : b; };
    return std::to_array<VectorOpcodeRow>({
        {"CAST", convert, {}, 64},  // its types are the pairs of can_cast()
        {"MUL", binary, numbers, 64, product, product},
        {"ADD", binary, numbers, 64, sum, sum},
        {"SUB", binary, numbers, 64, difference, difference},
        // A device's quotient is sometimes one ULP off, by a rule that is not known. This one is exactly rounded.
        {"DIV", binary, floats, 32, [](float a, float b) { return a / b; }},
        {"MAX", binary, floats, 64, larger_or_nan},
        {"MIN", binary, floats, 64, smaller_or_nan},
        {"OR", binary, integers, 64, nullptr, [](auto a, auto b) { return a | b; }},
        {"MULS", with_scalar, floats, 64, product},
        {"ADDS", with_scalar, floats, 64, sum},
        {"ABS", unary, floats, 64, [](float a, float /*b*/) { return std::fabs(a); }},
        {"REDUCE_MAX", reduce, floats, 64.0 / 7, larger_or_nan},
        {"REDUCE_MIN", reduce, floats, 64.0 / 7, smaller_or_nan},
        {"DUP", fill, movable, 64},
        {"BRCB", spread, movable, 64},
        {"VCOPY", copy, movable, 64},
    });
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
        case float32: return DTypeSet{float16, bfloat16, int16, int32}.contains(to);
        case float16: return DTypeSet{float32, int8, int16, int32}.contains(to);
        case bfloat16: return to == float32;
        case int32:
        case int16: return to == float32 || to == float16;
        case int8: return to == float16;
        default: return false;
    }
}

/// How a CAST to an integer rounds. It always saturates, and turns NaN into 0. A CAST to a float rounds to even.
enum class Rounding : std::uint8_t { even, away, floor, ceil, trunc };

}  // namespace cubesim
