#include "studies/checkpoint/compressed_tensors.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace cubesim {
namespace {

constexpr std::size_t longest_expression = 2000;
constexpr std::size_t most_expressions = 1000;
constexpr std::size_t most_config_groups = 100;

/// How the weights or the activations are quantized, with the library's defaults.
struct QuantizationArguments {
    std::int64_t bits = 8;
    std::string type;
    std::string strategy;
    bool symmetric = true;
    bool dynamic = false;

    explicit QuantizationArguments(const StoredJson& given)
        : type(text_member(given, "type")),
          strategy(text_member(given, "strategy")),
          symmetric(member_of(given, "symmetric") != false),
          dynamic(member_of(given, "dynamic") == true) {
        if (const StoredJson& count = member_of(given, "num_bits"); count.is_number_integer()) bits = count;
        if (type.empty()) type = "int";
        if (strategy.empty()) strategy = "tensor";
    }

    bool is_int8() const { return bits == 8 && type == "int"; }
    std::string text() const {
        return fmt::format("{}{}{:.10}{} per {:.20}", symmetric ? "" : "asymmetric ", dynamic ? "dynamic " : "", type,
                           bits, strategy);
    }
};

Scheme scheme_of_group(const StoredJson& group) {
    if (!member_of(group, "weights").is_object()) return {};
    const QuantizationArguments weights(member_of(group, "weights"));
    if (!member_of(group, "input_activations").is_object())
        return {Scheme::Kind::not_modelled, fmt::format("W{}A16 (weights {})", weights.bits, weights.text())};

    const QuantizationArguments inputs(member_of(group, "input_activations"));
    const bool is_w8a8 = weights.is_int8() && inputs.is_int8();
    if (is_w8a8 && weights.strategy == "channel" && weights.symmetric && !weights.dynamic && inputs.symmetric) {
        if (inputs.strategy == "token" && inputs.dynamic) return scheme_named("W8A8_DYNAMIC");
        if (inputs.strategy == "tensor" && !inputs.dynamic) return scheme_named("W8A8");
    }
    const bool is_fp8 = weights.type == "float" && weights.bits == 8;
    return {Scheme::Kind::not_modelled,
            fmt::format("{}W{}A{} (weights {}, activations {})", is_fp8 ? "FP8 " : "", weights.bits, inputs.bits,
                        weights.text(), inputs.text()),
            is_w8a8};
}

/// libstdc++'s polynomial matcher does not backtrack, so no expression can take for ever.
std::regex compiled_expression(const std::string& expression) {
    if (expression.size() > longest_expression)
        throw InputError("a regular expression is longer than the limit of {} characters", longest_expression);
    try {
        return std::regex(expression, std::regex::ECMAScript | std::regex::nosubs | std::regex_constants::__polynomial);
    } catch (const std::regex_error& error) {
        throw InputError("cannot read the regular expression '{:.100}': {}", expression, error.what());
    }
}

}  // namespace

CompressedTensorsRules::Patterns::Patterns(const StoredJson& list) {
    constexpr std::string_view expression_mark = "re:";
    for (const StoredJson& item : list) {
        if (!item.is_string()) throw InputError("`targets` and `ignore` must be lists of names");
        const auto& pattern = item.get_ref<const std::string&>();
        if (!pattern.starts_with(expression_mark)) {
            names.insert(pattern);
        } else if (expressions.size() < most_expressions) {
            expressions.push_back(compiled_expression(pattern.substr(expression_mark.size())));
        } else {
            throw InputError("a list has more than the limit of {} regular expressions", most_expressions);
        }
    }
}

/// As Python's re.match does, an expression matches from the start of the name.
bool CompressedTensorsRules::Patterns::match(std::string_view layer) const {
    return names.contains(layer) || std::ranges::any_of(expressions, [&](const std::regex& expression) {
               return std::regex_search(layer.begin(), layer.end(), expression, std::regex_constants::match_continuous);
           });
}

CompressedTensorsRules::CompressedTensorsRules(const StoredJson& quantization_config)
    : ignored_(member_of(quantization_config, "ignore")) {
    const StoredJson& groups = member_of(quantization_config, "config_groups");
    if (groups.size() > most_config_groups)
        throw InputError("it has more than the limit of {} config_groups", most_config_groups);
    for (const StoredJson& group : groups) {
        if (!group.is_object())
            throw InputError("each of config_groups must be an object with `targets` and `weights`");
        groups_.push_back({Patterns(member_of(group, "targets")), scheme_of_group(group)});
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
