#include "base/fields.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

struct ValueText {
    std::string operator()(std::monostate /*nothing*/) const { return "none"; }
    std::string operator()(bool flag) const { return flag ? "1" : "0"; }
    std::string operator()(std::int64_t size) const { return fmt::to_string(size); }
    std::string operator()(double number) const { return fmt::to_string(number); }
    std::string operator()(const Shape& sizes) const { return fmt::to_string(fmt::join(sizes, ",")); }
    std::string operator()(DType dtype) const { return std::string(name_of(dtype)); }
    std::string operator()(Format format) const { return std::string(name_of(format)); }
    std::string operator()(const std::string& word) const { return word; }
    std::string operator()(const FileNames& files) const { return fmt::to_string(fmt::join(files, ",")); }
};

/// Reads the text as a value of the type that it is called with.
struct ValueParser {
    const Field& field;
    std::string_view text;

    Value operator()(std::monostate nothing) const { return nothing; }
    Value operator()(bool /*flag*/) const { return parse_flag(text, field.name); }
    Value operator()(std::int64_t /*size*/) const { return parse_size(text, option_name(field.name)); }
    Value operator()(double /*number*/) const { return parse_number(text, option_name(field.name)); }
    Value operator()(const Shape& /*sizes*/) const { return parse_shape(text, option_name(field.name)); }
    Value operator()(DType /*dtype*/) const { return lower_case(text) == "none" ? Value() : Value(parse_dtype(text)); }
    Value operator()(Format /*format*/) const { return parse_format(text); }
    Value operator()(const FileNames& /*files*/) const { return FileNames{std::string(text)}; }
    Value operator()(const std::string& /*word*/) const {
        std::string word = lower_case(trimmed(text));
        const std::vector<std::string_view> choices = split(field.placeholder, '|');
        if (std::ranges::count(choices, word) == 0)
            throw InputError("{} must be {}, not '{:.60}'", field.name, fmt::join(choices, " or "), text);
        return word;
    }
};

}  // namespace

std::string to_text(const Value& value) { return std::visit(ValueText{}, value); }

Value Field::parse(std::string_view text) const { return std::visit(ValueParser{*this, text}, example()); }

std::strong_ordering Values::operator<=>(const Values& other) const {
    const auto compare = [](const Entry& one, const Entry& another) {
        if (const auto by_name = one.first <=> another.first; std::is_neq(by_name)) return by_name;
        if (one.second.index() != another.second.index()) return one.second.index() <=> another.second.index();
        return std::visit(
            [&]<class Type>(const Type& value) { return std::strong_order(value, std::get<Type>(another.second)); },
            one.second);
    };
    return std::lexicographical_compare_three_way(begin(), end(), other.begin(), other.end(), compare);
}

std::string option_name(std::string_view name) {
    std::string option(name);
    std::ranges::replace(option, '_', '-');
    return option;
}

void ask_for(const Field& field) {
    throw InputError("{} is not known: give --{}", field.name, option_name(field.name));
}

}  // namespace cubesim
