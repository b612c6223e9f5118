// An instruction gives the syntax of its operands once, as patterns with a {} for each field. The printer fills the
// patterns in from the fields, and the parser matches them and sets the fields.
#pragma once

#include <initializer_list>
#include <span>
#include <variant>

#include "base/numbers/dtype.hpp"
#include "model/isa/address.hpp"

namespace cubesim {

class Syntax {
public:
    /// An enumerator of one byte, which is written as one of `names`.
    struct Choice {
        std::uint8_t* index;
        std::span<const std::string_view> names;
    };
    /// A count of units, which is written as so many times `unit`.
    struct Multiple {
        Count* count;
        Count unit;
    };
    /// A string_view is free text, up to a bracket or a semicolon. An unsigned number is bits, in hexadecimal.
    using Operand = std::variant<std::int64_t*, Address*, Register*, Scalar*, DType*, std::string_view*, std::uint64_t*,
                                 Choice, Multiple>;

    template <class Enum>
        requires(sizeof(Enum) == 1)
    static Choice one_of(Enum& value, std::span<const std::string_view> names) {
        return {reinterpret_cast<std::uint8_t*>(&value), names};
    }
    /// By the short name that the vendor's flags use.
    static Choice pipe(Pipe& value) {
        static constexpr auto names = std::to_array<std::string_view>({"S", "MTE1", "MTE2", "MTE3", "M", "FIX", "V"});
        return one_of(value, names);
    }

    virtual ~Syntax() = default;

    /// A part that is always there.
    virtual void part(std::string_view pattern, std::initializer_list<Operand> operands) = 0;

    /// A part that is printed if `wanted`, and read if it is there. Returns whether it is.
    virtual bool optional(bool wanted, std::string_view pattern, std::initializer_list<Operand> operands) = 0;

    /// Words that say that `value` is `meaning`.
    template <class Value>
    bool words(std::string_view words, Value& value, Value meaning) {
        const bool there = optional(value == meaning, words, {});
        if (there) value = meaning;
        return there;
    }
    void flag(std::string_view words, bool& value) { this->words(words, value, true); }
};

}  // namespace cubesim
