#include "studies/scale.hpp"

#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {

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

Json scale_document(std::span<const std::uint64_t> words, std::optional<double> input_scale) {
    Json document = new_document("scale");
    for (const std::uint64_t bits : words) {
        const ScaleWord word{bits};
        Json entry{{"word", fmt::format("0x{:016X}", bits)},
                   {"int64", static_cast<std::int64_t>(bits)},
                   {"scale", word.multiplier()},
                   {"float32", std::bit_cast<float>(static_cast<std::uint32_t>(bits))},
                   {"offset", word.offset()},
                   {"pre_shift", word.pre_shift()},
                   {"signed", word.signed_output()},
                   {"relu", word.relu()},
                   {"converted_by_value", word.looks_converted_by_value()}};
        if (input_scale) entry["weight_scale"] = entry["float32"].get<double>() / *input_scale;
        document["words"].push_back(entry);
    }
    return document;
}

}  // namespace cubesim
