#include "studies/checkpoint/compressed_tensors.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_expressions = 1000;
constexpr std::size_t max_config_groups = 100;

/// How the weights or the activations are quantized, with the library's defaults.
struct QuantizationArguments {
    std::int64_t bits = 8;
    std::string type;
    std::string strategy;
    bool symmetric = true;
    bool dynamic = false;

    explicit QuantizationArguments(const StoredJson& given)
        : type(lower_case(text_member(given, "type"))),
          strategy(lower_case(text_member(given, "strategy"))),
          symmetric(member_of(given, "symmetric") != false),
          dynamic(member_of(given, "dynamic") == true) {
        if (const StoredJson& count = member_of(given, "num_bits"); count.is_number_integer())
            bits = std::clamp<std::int64_t>(count, 1, 64);
        if (type.empty()) type = "int";
        const StoredJson& group_size = member_of(given, "group_size");
        if (strategy.empty()) strategy = group_size.is_null() ? "tensor" : group_size == -1 ? "channel" : "group";
    }

    bool is_int8() const { return bits == 8 && type == "int"; }
    std::string text() const {
        return fmt::format("{}{}{:.10}{} per {:.20}", symmetric ? "" : "asymmetric ", dynamic ? "dynamic " : "", type,
                           bits, strategy);
    }
};

/// With any other format, vllm-ascend does not read a group's `input_activations`.
constexpr std::array<std::string_view, 4> formats_with_activations{"int-quantized", "naive-quantized",
                                                                   "float-quantized", "nvfp4-pack-quantized"};

Scheme scheme_in_format(std::string_view name, const std::string& format) {
    Scheme scheme = scheme_named(name);
    scheme.packs_rows = false;
    if (std::ranges::count(formats_with_activations, format) > 0) return scheme;
    return {Scheme::Kind::not_modelled, fmt::format("{} in the format '{:.40}'", name, format), scheme.weight_bits,
            fmt::format("it takes {:.4} only from a format that quantizes activations, such as int-quantized", name)};
}

Scheme scheme_of_group(const StoredJson& group, const std::string& common_format) {
    if (!member_of(group, "weights").is_object()) return {};
    const QuantizationArguments weights(member_of(group, "weights"));
    if (!member_of(group, "input_activations").is_object()) {
        return {Scheme::Kind::not_modelled, fmt::format("W{}A16 (weights {})", weights.bits, weights.text()),
                weights.bits};
    }
    const QuantizationArguments inputs(member_of(group, "input_activations"));
    const bool is_w8a8 = weights.is_int8() && inputs.is_int8();
    const bool is_w4a8 = weights.bits == 4 && weights.type == "int" && inputs.is_int8();
    if (weights.symmetric && !weights.dynamic && inputs.symmetric) {
        const std::string format = member_of(group, "format").is_null() ? common_format : text_member(group, "format");
        const bool per_channel = weights.strategy == "channel";
        const bool per_token = inputs.strategy == "token" && inputs.dynamic;
        const bool per_tensor = inputs.strategy == "tensor" && !inputs.dynamic;
        if (is_w8a8 && per_channel && per_token) return scheme_in_format("W8A8_DYNAMIC", format);
        if (is_w8a8 && per_channel && per_tensor) return scheme_in_format("W8A8", format);
        if (is_w4a8 && per_channel && per_token) return scheme_in_format("W4A8_DYNAMIC", format);
        if (is_w4a8 && weights.strategy == "group" && per_token) return older_w4a8("with a scale for each group");
    }
    const bool is_fp8 = weights.type == "float" && weights.bits == 8;
    return {Scheme::Kind::not_modelled,
            fmt::format("{}W{}A{} (weights {}, activations {})", is_fp8 ? "FP8 " : "", weights.bits, inputs.bits,
                        weights.text(), inputs.text()),
            weights.bits,
            is_w8a8   ? "it needs symmetric weights per channel, and symmetric activations that are dynamic per token "
                        "or static per tensor"
            : is_w4a8 ? "it needs symmetric weights per channel, and symmetric activations that are dynamic per token"
                      : ""};
}

/// The library's W8A8 has a scale for each token.
Scheme scheme_of_preset(const std::string& preset, const std::string& format) {
    const std::string name = lower_case(preset);
    if (name == "w8a8" || name == "int8") return scheme_in_format("W8A8_DYNAMIC", format);
    if (name == "unquantized") return {};
    return {Scheme::Kind::not_modelled, fmt::format("{:.60}", preset), scheme_named(preset).weight_bits};
}

}  // namespace

CompressedTensorsRules::Patterns::Patterns(const StoredJson& list) {
    constexpr std::string_view expression_mark = "re:";
    for (const StoredJson& item : list) {
        if (!item.is_string()) throw InputError("`targets` and `ignore` must be lists of names");
        const auto& pattern = item.get_ref<const std::string&>();
        if (!pattern.starts_with(expression_mark)) {
            names.insert(pattern);
        } else if (expressions.size() < max_expressions) {
            expressions.emplace_back(pattern.substr(expression_mark.size()));
        } else {
            throw InputError("a list has more than the limit of {} regular expressions", max_expressions);
        }
    }
}

bool CompressedTensorsRules::Patterns::match(std::string_view layer) const {
    return names.contains(layer) ||
           std::ranges::any_of(expressions, [&](const NamePattern& expression) { return expression.matches(layer); });
}

CompressedTensorsRules::CompressedTensorsRules(const StoredJson& quantization_config)
    : ignored_(member_of(quantization_config, "ignore")) {
    const StoredJson& groups = member_of(quantization_config, "config_groups");
    if (groups.size() > max_config_groups)
        throw InputError("it has more than the limit of {} config_groups", max_config_groups);
    const std::string format = text_member(quantization_config, "format");
    for (const auto& [name, group] : groups.items()) {
        if (group.is_array()) {
            has_presets_ = true;
            groups_.push_back({Patterns(group), scheme_of_preset(name, format)});
        } else if (group.is_object()) {
            groups_.push_back({Patterns(member_of(group, "targets")), scheme_of_group(group, format)});
        } else {
            throw InputError("each of config_groups must be an object with `targets` and `weights`");
        }
    }
}

Scheme CompressedTensorsRules::scheme_of(std::string_view layer, bool is_linear) const {
    if (ignored_.match(layer)) return {};
    for (const Group& group : groups_) {
        if (group.targets.match(layer)) return group.scheme;
    }
    for (const Group& group : groups_) {
        if (is_linear && group.targets.names.contains("Linear")) return group.scheme;
    }
    return {};
}

std::vector<std::string_view> CompressedTensorsRules::named_layers() const {
    std::vector<std::string_view> layers(ignored_.names.begin(), ignored_.names.end());
    for (const Group& group : groups_)
        layers.insert(layers.end(), group.targets.names.begin(), group.targets.names.end());
    return layers;
}

}  // namespace cubesim
