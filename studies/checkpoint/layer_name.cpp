#include "studies/checkpoint/layer_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace cubesim {
namespace {

constexpr std::string_view layers_word = "layers.";
constexpr std::string_view experts_words = "mlp.experts.";

/// Takes "12." off the front of `text`.
std::optional<Count> take_number(std::string_view& text) {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end == text.end() || *end != '.') return std::nullopt;
    text.remove_prefix(end + 1 - text.begin());
    return number;
}

bool is_decoder_prefix(std::string_view prefix) {
    return !is_in_encoder(prefix) && prefix.find("mtp") == std::string_view::npos &&
           (prefix.empty() || prefix.ends_with('.'));
}

}  // namespace

LayerName parse_layer_name(std::string_view name) {
    const std::size_t start = name.find(layers_word);
    if (start == std::string_view::npos || !is_decoder_prefix(name.substr(0, start)))
        return {.local = std::string(name)};
    std::string_view rest = name.substr(start + layers_word.size());
    const std::optional<Count> number = take_number(rest);
    if (!number) return {.local = std::string(name)};

    LayerName parsed{name.substr(0, start), number, std::nullopt, std::string(rest)};
    if (!rest.starts_with(experts_words)) return parsed;
    rest.remove_prefix(experts_words.size());
    parsed.expert = take_number(rest);
    parsed.local = fmt::format("{}{}", experts_words, rest);
    return parsed;
}

bool is_in_encoder(std::string_view name) {
    constexpr std::array<std::string_view, 5> words{"visual", "vision", "audio", "encoder", "projector"};
    return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

LayerName parse_block_name(std::string_view name) {
    for (const std::string_view stack : {std::string_view("blocks."), layers_word}) {
        const std::size_t start = name.find(stack);
        if (start == std::string_view::npos || !is_in_encoder(name.substr(0, start))) continue;
        std::string_view rest = name.substr(start + stack.size());
        if (const std::optional<Count> number = take_number(rest))
            return {name.substr(0, start), number, std::nullopt, fmt::format("{}{}", stack, rest)};
    }
    return {.local = std::string(name)};
}

std::string head_name(std::string_view prefix) {
    return prefix == "language_model.model." ? "language_model.lm_head" : "lm_head";
}

std::string layer_name_text(const LayerName& name) {
    if (!name.number) return name.local;
    std::string local = name.local;
    if (local.starts_with(experts_words))
        local.insert(experts_words.size(), fmt::format("{}.", name.expert.value_or(0)));
    return fmt::format("{}{}{}.{}", name.prefix, layers_word, *name.number, local);
}

std::pair<std::string_view, std::string_view> layer_and_suffix(std::string_view tensor) {
    const std::size_t dot = tensor.rfind('.');
    if (dot == std::string_view::npos) return {"", tensor};
    return {tensor.substr(0, dot), tensor.substr(dot + 1)};
}

}  // namespace cubesim
