// Named, typed settings. One declaration gives a command-line option, a Python keyword and a column of a sweep.
#pragma once

#include <compare>
#include <optional>
#include <variant>

#include "base/by_name.hpp"
#include "base/numbers/dtype.hpp"
#include "base/shape.hpp"

namespace cubesim {

using FileNames = std::vector<std::string>;

/// Nothing, a flag, a size, a list of sizes, a type, a format, one of a few words, files, or any number.
using Value = std::variant<std::monostate, bool, std::int64_t, Shape, DType, Format, std::string, FileNames, double>;

/// As a user would type it; "none" for nothing.
std::string to_text(const Value& value);

struct Field {
    std::string_view name;
    std::string_view placeholder;  ///< what the help calls its value; for a word, the choices, as "round|floor"
    std::string_view help;
    Value (*example)();  ///< some value of its type

    /// A type may also be "none". Throws InputError.
    Value parse(std::string_view text) const;
};

/// Code names a field by its declaration, so that a wrong name or type does not compile.
template <class Type>
struct TypedField : Field {
    constexpr explicit TypedField(std::string_view name, std::string_view placeholder = "", std::string_view help = "")
        : Field{name, placeholder, help, [] { return Value(Type{}); }} {}
};

/// "x2-format", as the command line spells a field or a tensor.
std::string option_name(std::string_view name);

/// Throws the InputError that asks for a field.
[[noreturn]] void ask_for(const Field& field);

class Values : public ByName<Value> {
public:
    using ByName::set;

    template <class Type>
    std::optional<Type> find(const TypedField<Type>& field) const {
        const Type* value = std::get_if<Type>(&(*this)[field.name]);
        return value == nullptr ? std::nullopt : std::optional(*value);
    }

    /// Throws InputError if it was not given.
    template <class Type>
    Type at(const TypedField<Type>& field) const {
        const std::optional<Type> value = find(field);
        if (!value) ask_for(field);
        return *value;
    }

    bool is_on(const TypedField<bool>& flag) const { return find(flag).value_or(false); }

    template <class Type>
    Values& set(const TypedField<Type>& field, const std::type_identity_t<std::optional<Type>>& value) {
        set(field.name, value ? Value(*value) : Value());
        return *this;
    }

    /// Sets it unless it has a value.
    template <class Type>
    void set_default(const TypedField<Type>& field, const std::type_identity_t<Type>& value) {
        if (!find(field)) set(field, value);
    }

    /// Numbers compare by their bits, so that even a call with a NaN can be the key of a cache.
    std::strong_ordering operator<=>(const Values& other) const;
    bool operator==(const Values& other) const { return std::is_eq(*this <=> other); }
};

}  // namespace cubesim
