#include "studies/scale.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

bool is_whole_number(std::string_view text) {
    if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
    return is_digits(text);
}

/// Whether "whole,next" reads as one number with a decimal comma.
bool may_be_one_number(std::string_view whole, std::string_view next) {
    return is_whole_number(whole) && next.find_first_of("0123456789") == 0 && next.find('.') == std::string_view::npos;
}

float parse_float32(std::string_view text, std::string_view what) {
    const double number = parse_number(text, what);
    const auto rounded = static_cast<float>(number);
    if (std::isinf(rounded) || (rounded == 0 && number != 0))
        throw InputError("the {} {:.60} is outside the range of float32, which would make it {}", what, text, rounded);
    return rounded;
}

/// Adds a warning about the values that are `bad`, if there is one.
template <class Bad>
void warn_of_values(std::vector<std::string>& warnings, std::string_view what, std::span<const float> values, Bad bad,
                    std::string_view problem) {
    const auto first = std::ranges::find_if(values, bad);
    if (first == values.end()) return;
    const Count others = std::count_if(first + 1, values.end(), bad);
    warnings.push_back(fmt::format("the {} {} {}{}", what, *first, problem,
                                   others > 0 ? fmt::format("; the same goes for {} more", others) : ""));
}

}  // namespace

Packer parse_packer(std::string_view name) {
    const std::string lower = lower_case(name);
    if (lower == "host" || lower == "v1") return Packer::host;
    if (lower == "truncate" || lower == "v2") return Packer::truncate;
    if (lower == "nearest" || lower == "v3") return Packer::nearest;
    throw InputError("unknown packer '{:.60}': use host, truncate or nearest", name);
}

std::uint64_t parse_scale_word(std::string_view text) {
    if (text.starts_with('-')) return parse_integer(text, "a scale word");
    const bool hexadecimal = lower_case(text).starts_with("0x");
    std::uint64_t word = 0;
    const auto [end, error] =
        std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), word, hexadecimal ? 16 : 10);
    if (error != std::errc{} || end != text.end())
        throw InputError("a scale word must be a 64-bit integer, decimal or after 0x, not '{:.60}'", text);
    return word;
}

std::vector<float> parse_float_list(std::string_view text, std::string_view what, std::vector<std::string>& warnings) {
    const bool scales = what == "scale";
    const std::vector<std::string_view> items = split(text, ',');
    if (items.empty()) throw InputError("the {} is empty", what);
    bool ambiguous = false;
    std::vector<float> numbers;
    for (std::string_view before; const std::string_view item : items) {
        if (may_be_one_number(before, item)) {
            const bool leading_zero = item.size() > 1 && item[0] == '0' && is_whole_number(item.substr(0, 2));
            if (leading_zero || (scales && numbers.back() == 0)) {
                throw InputError(
                    "a comma separates {0}s, so {1:.30},{2:.30} is two: write {1:.30}.{2:.30} with a decimal point",
                    what, before, item);
            }
            ambiguous = true;
        }
        numbers.push_back(parse_float32(item, what));
        before = item;
    }
    if (ambiguous && scales)
        warnings.push_back(fmt::format("{:.60} is read as {} scales: a comma separates them, and is no decimal point",
                                       text, items.size()));
    return numbers;
}

ScaleWords pack_and_check(Packer packer, std::span<const float> scales, std::span<const float> offsets) {
    ScaleWords packed{pack_scales(packer, scales, offsets)};
    const auto held = [&](float scale) { return pack_scale(packer, scale).multiplier(); };
    const auto is_in_range = [](float offset) {
        return offset >= ScaleWord::offset_min && offset <= ScaleWord::offset_max;
    };
    std::vector<std::string>& warnings = packed.warnings;
    warn_of_values(
        warnings, "scale", scales, [&](float scale) { return !std::isfinite(held(scale)); },
        "is not finite in its word");
    warn_of_values(
        warnings, "scale", scales,
        [&](float scale) { return std::abs(held(scale)) < std::numeric_limits<float>::min(); },
        "is zero or subnormal in its word, so the outputs will be about 0");
    warn_of_values(warnings, "offset", offsets, [](float offset) { return std::isnan(offset); }, "is packed as 0");
    warn_of_values(
        warnings, "offset", offsets, [&](float offset) { return !std::isnan(offset) && !is_in_range(offset); },
        fmt::format("is out of range: a word holds {} to {}, and the packer clamps it", ScaleWord::offset_min,
                    ScaleWord::offset_max));
    warn_of_values(
        warnings, "offset", offsets, [&](float offset) { return is_in_range(offset) && offset != std::floor(offset); },
        "is rounded to a whole number");
    if (packer == Packer::host && !offsets.empty() && offsets.size() != scales.size()) {
        warnings.push_back(fmt::format("the host packer pairs {} scales with {} offsets by index, and repeats neither",
                                       scales.size(), offsets.size()));
    } else if (offsets.size() > scales.size()) {
        warnings.push_back(fmt::format("the one scale is repeated for each of the {} offsets", offsets.size()));
    }
    return packed;
}

Json scale_document(const ScaleWords& scales) {
    Json document = new_document("scale");
    for (const std::uint64_t bits : scales.words) {
        const ScaleWord word{bits};
        Json entry{{"word", fmt::format("0x{:016X}", bits)},
                   {"int64", static_cast<std::int64_t>(bits)},
                   {"scale", word.multiplier()},
                   {"float32", word.whole_scale()},
                   {"offset", word.offset()},
                   {"pre_shift", word.pre_shift()},
                   {"signed", word.signed_output()},
                   {"relu", word.relu()},
                   {"converted_by_value", word.looks_converted_by_value()}};
        if (scales.input_scale) entry["weight_scale"] = word.whole_scale() / *scales.input_scale;
        document["words"].push_back(entry);
    }
    document["warnings"] = scales.warnings;
    return document;
}

}  // namespace cubesim
