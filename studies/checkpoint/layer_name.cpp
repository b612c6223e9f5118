#include "studies/checkpoint/layer_name.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace cubesim {
namespace {

constexpr std::string_view layers_word = "layers.";
constexpr std::string_view experts_word = ".experts.";

struct OwnWords {
    Spelling spelling;
    std::string_view usual;
    std::string_view own;
};

/// The first row that begins a name holds, in both directions.
constexpr auto own_words = std::to_array<OwnWords>({
    {Spelling::minimax, "mlp.gate.e_score_correction_bias", "block_sparse_moe.e_score_correction_bias"},
    {Spelling::minimax, "mlp.experts.gate_proj", "block_sparse_moe.experts.w1"},
    {Spelling::minimax, "mlp.experts.up_proj", "block_sparse_moe.experts.w3"},
    {Spelling::minimax, "mlp.experts.down_proj", "block_sparse_moe.experts.w2"},
    {Spelling::minimax, "mlp.", "block_sparse_moe."},
    {Spelling::deepseek_v4, "mlp.gate.e_score_correction_bias", "ffn.gate.bias"},
    {Spelling::deepseek_v4, "mlp.experts.gate_proj", "ffn.experts.w1"},
    {Spelling::deepseek_v4, "mlp.experts.up_proj", "ffn.experts.w3"},
    {Spelling::deepseek_v4, "mlp.experts.down_proj", "ffn.experts.w2"},
    {Spelling::deepseek_v4, "mlp.shared_experts.gate_proj", "ffn.shared_experts.w1"},
    {Spelling::deepseek_v4, "mlp.shared_experts.up_proj", "ffn.shared_experts.w3"},
    {Spelling::deepseek_v4, "mlp.shared_experts.down_proj", "ffn.shared_experts.w2"},
    {Spelling::deepseek_v4, "mlp.", "ffn."},
    {Spelling::deepseek_v4, "self_attn.", "attn."},
    {Spelling::deepseek_v4, "input_layernorm.", "attn_norm."},
    {Spelling::deepseek_v4, "post_attention_layernorm.", "ffn_norm."},
    {Spelling::deepseek_v4, "embed_tokens.", "embed."},
});

std::string in_usual_words(std::string local) {
    for (const OwnWords& words : own_words) {
        if (local.starts_with(words.own)) return local.replace(0, words.own.size(), words.usual);
    }
    return local;
}

/// Where an expert's number stands or belongs in a local name; npos unless the second word is "experts".
std::size_t place_of_expert(std::string_view local) {
    const std::size_t dot = local.find('.');
    if (dot == std::string_view::npos || !local.substr(dot).starts_with(experts_word)) return std::string_view::npos;
    return dot + experts_word.size();
}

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
    if (const std::size_t place = place_of_expert(rest); place != std::string_view::npos) {
        rest.remove_prefix(place);
        parsed.expert = take_number(rest);
        parsed.local.replace(place, std::string::npos, rest);
    }
    parsed.local = in_usual_words(std::move(parsed.local));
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

std::string head_name(std::string_view prefix, Spelling spelling) {
    if (spelling == Spelling::deepseek_v4) return fmt::format("{}head", prefix);
    return prefix == "language_model.model." ? "language_model.lm_head" : "lm_head";
}

std::string spelled(std::string_view local, Spelling spelling, Count expert) {
    std::string name(local);
    const auto* words = std::ranges::find_if(
        own_words, [&](const OwnWords& row) { return row.spelling == spelling && local.starts_with(row.usual); });
    if (words != own_words.end()) name.replace(0, words->usual.size(), words->own);
    const std::size_t place = place_of_expert(name);
    return place == std::string::npos ? name : name.insert(place, fmt::format("{}.", expert));
}

std::string in_expert(std::string_view name, Count expert) {
    const std::size_t place = name.find(experts_word) + experts_word.size();
    std::string_view rest = name.substr(place);
    take_number(rest);
    return fmt::format("{}{}.{}", name.substr(0, place), expert, rest);
}

bool is_in_routed_expert(std::string_view name) { return name.find(experts_word) != std::string_view::npos; }

std::pair<std::string_view, std::string_view> layer_and_suffix(std::string_view tensor) {
    const std::size_t dot = tensor.rfind('.');
    if (dot == std::string_view::npos) return {"", tensor};
    return {tensor.substr(0, dot), tensor.substr(dot + 1)};
}

}  // namespace cubesim
