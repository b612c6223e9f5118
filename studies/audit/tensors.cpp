// Which tensors a layer of each scheme has, and their shapes and types.
#include <algorithm>
#include <array>

#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

enum class Need : std::uint8_t { required, optional, foreign };
enum class Holds : std::uint8_t { floats, int32, floats_or_words, any_number };

/// A tensor beside the weight, and what each scheme does with it.
struct CompanionTensor {
    std::string_view suffix;
    bool per_channel;  ///< otherwise it has one element
    Holds holds;
    Need msmodelslim_static;
    Need msmodelslim_dynamic;
    Need compressed_static;
    Need compressed_dynamic;
};

constexpr std::array<CompanionTensor, 10> companion_tensors{{
    {"weight_scale", true, Holds::floats, Need::optional, Need::required, Need::required, Need::required},
    {"weight_offset", true, Holds::any_number, Need::optional, Need::optional, Need::foreign, Need::foreign},
    {"weight_zero_point", true, Holds::any_number, Need::foreign, Need::foreign, Need::optional, Need::optional},
    {"input_scale", false, Holds::floats, Need::required, Need::foreign, Need::required, Need::foreign},
    {"input_offset", false, Holds::any_number, Need::required, Need::foreign, Need::foreign, Need::foreign},
    {"input_zero_point", false, Holds::any_number, Need::foreign, Need::foreign, Need::optional, Need::foreign},
    {"deq_scale", true, Holds::floats_or_words, Need::required, Need::foreign, Need::foreign, Need::foreign},
    {"quant_bias", true, Holds::int32, Need::required, Need::foreign, Need::foreign, Need::foreign},
    {"scale_bias", true, Holds::floats, Need::foreign, Need::foreign, Need::foreign, Need::foreign},
    {"bias", true, Holds::floats, Need::optional, Need::optional, Need::optional, Need::optional},
}};

/// W8A8_MIX has the tensors of both other schemes.
Need need_of(const CompanionTensor& tensor, const Scheme& scheme, bool compressed) {
    if (tensor.suffix == "scale_bias" && scheme.packs_rows) return Need::required;
    Need need = tensor.suffix == "bias" ? Need::optional : Need::foreign;
    if (scheme.has_static_tensors())
        need = std::min(need, compressed ? tensor.compressed_static : tensor.msmodelslim_static);
    if (scheme.has_dynamic_tensors())
        need = std::min(need, compressed ? tensor.compressed_dynamic : tensor.msmodelslim_dynamic);
    return need;
}

/// Empty if the type will do.
std::string_view wanted_type(Holds holds, std::optional<DType> dtype) {
    const bool floats = dtype && is_float(*dtype);
    switch (holds) {
        case Holds::floats: return floats ? "" : "a float type";
        case Holds::int32: return dtype == DType::int32 ? "" : "I32";
        case Holds::floats_or_words: return floats || (dtype && holds_scale_words(*dtype)) ? "" : "F32 or I64";
        default: return floats || dtype == DType::int8 || dtype == DType::int32 ? "" : "a float type, I8 or I32";
    }
}

bool check_companion(const AuditSubject& subject, const StoredLinear& linear, const CompanionTensor& companion,
                     AuditFindings& findings) {
    const bool is_described = subject.description.format != CheckpointFormat::undescribed;
    const bool compressed =
        is_described ? subject.description.format == CheckpointFormat::compressed_tensors
                     : subject.find(linear, "deq_scale") == nullptr && subject.find(linear, "weight_offset") == nullptr;
    const Need need = need_of(companion, linear.scheme, compressed);
    const StoredTensor* tensor = subject.find(linear, companion.suffix);
    if (tensor == nullptr) {
        if (need == Need::required)
            findings.error("missing", linear.tensor_name(companion.suffix),
                           "it is missing, and a {} layer cannot run without it", linear.scheme.name);
        return need != Need::required;
    }
    if (need == Need::foreign) {
        findings.error("unexpected", tensor->name, "the layer is {}, which has no {}, so loading stops at this tensor",
                       linear.scheme.name, companion.suffix);
        return false;
    }
    if (!linear.scheme.is_quantized() || !linear.is_matrix()) return true;
    if (const std::string_view wanted = wanted_type(companion.holds, tensor->dtype); !wanted.empty()) {
        findings.error("dtype", tensor->name, "it is {:.20}, but must be {}", tensor->type, wanted);
        return false;
    }
    const Elements length = companion.per_channel ? linear.n() : 1;
    const Count columns = companion.suffix == "scale_bias" ? linear.assist_columns() : 1;
    if (tensor->size == length * columns * size_of(*tensor->dtype) &&
        (tensor->shape.empty() || tensor->shape.front() == length))
        return true;
    const std::string values = columns == 1 ? "one value" : fmt::format("{} values", columns);
    findings.error(
        "shape", tensor->name, "its shape is {}, but it must hold {}", shape_text(tensor->shape),
        companion.per_channel ? fmt::format("{} for each of the {} output channels", values, length) : values);
    return false;
}

bool check_weight(const StoredLinear& linear, AuditFindings& findings) {
    const std::string name = linear.tensor_name("weight");
    if (linear.weight == nullptr) {
        findings.error("missing", name, "it is missing, though the layer's scales are there");
    } else if (linear.scheme.is_quantized() && linear.weight->dtype != DType::int8) {
        findings.error("dtype", name, "it is {:.20}, but the layer is described as {}, whose weight is int8",
                       linear.weight->type, linear.scheme.name);
    } else if (!linear.scheme.is_quantized() && linear.weight->dtype == DType::int8) {
        findings.error("undescribed", name,
                       "it is int8, but the layer is described as float, so its values are copied without their scale");
    } else if (!linear.is_matrix() || linear.weight->size == 0) {
        findings.error("shape", name, "its shape is {}, but it must be (n, k)", shape_text(linear.weight->shape));
    } else {
        return true;
    }
    return false;
}

/// The description says version 1.0.0 with a scale for each channel, but the tensors may be of an older layout.
bool check_w4a8_layout(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings) {
    const StoredTensor* scale = subject.find(linear, "weight_scale");
    const bool is_unpacked = scale != nullptr && !scale->shape.empty() && scale->shape[0] == linear.weight->shape[0];
    if (!is_unpacked && subject.find(linear, "weight_scale_second") == nullptr) return true;
    findings.report(
        subject.severity_for(linear.name), "layout", linear.weight->name,
        "it is described as version 1.0.0 with group_size 0, but has the older layout {}",
        is_unpacked ? "from before that version, with one value in each byte" : "with a second scale for each group");
    return false;
}

Scheme scheme_shown_by_tensors(const WeightFiles& weights, const CheckpointDescription& description,
                               const StoredLinear& linear) {
    const auto has = [&](std::string_view suffix) { return weights.find(linear.tensor_name(suffix)) != nullptr; };
    const bool is_int8 = linear.weight != nullptr && linear.weight->dtype == DType::int8;
    const bool is_plain = linear.weight != nullptr && linear.weight->dtype && is_float(*linear.weight->dtype);
    if (is_plain) return {};
    if (!description.other_method.empty()) return {Scheme::Kind::not_modelled, description.other_method};
    if (linear.weight != nullptr && !is_int8)
        return {Scheme::Kind::not_modelled, fmt::format("of {:.20} weights", linear.weight->type)};
    if (has("scale_bias")) return scheme_named("W4A8_DYNAMIC");
    return scheme_named(has("deq_scale") || has("input_scale") ? "W8A8" : "W8A8_DYNAMIC");
}

}  // namespace

bool is_quantization_parameter(std::string_view suffix) {
    return suffix != "bias" && std::ranges::count(companion_tensors, suffix, &CompanionTensor::suffix) > 0;
}

std::vector<StoredLinear> find_linears(const WeightFiles& weights, const CheckpointDescription& description) {
    std::set<std::string_view> names;
    for (const StoredTensor& tensor : weights.tensors) {
        const auto [layer, suffix] = layer_and_suffix(tensor.name);
        const bool is_scale = suffix == "weight_scale" || suffix == "deq_scale";
        const bool is_matrix = suffix == "weight" && tensor.shape.size() > 1;
        if (is_scale || is_matrix) names.insert(layer);
    }
    std::vector<StoredLinear> linears;
    for (const std::string_view name : names) {
        StoredLinear linear{name};
        linear.weight = weights.find(linear.tensor_name("weight"));
        // vLLM builds kv_b_proj as it builds a projection, so a target such as Linear takes it in.
        const bool is_linear = linear.weight == nullptr || linear.weight->dtype == DType::int8 ||
                               is_projection_part(parse_layer_name(name).local) || name.ends_with(".kv_b_proj");
        const std::optional<Scheme> described = description.scheme_of(name, is_linear);
        linear.scheme = described ? *described : scheme_shown_by_tensors(weights, description, linear);
        if (is_linear || linear.scheme.kind != Scheme::Kind::floating) linears.push_back(std::move(linear));
    }
    return linears;
}

bool check_tensors(const AuditSubject& subject, const StoredLinear& linear, AuditFindings& findings) {
    const std::string refusal = refusal_of_scheme(linear.scheme, parse_layer_name(linear.name).local,
                                                  subject.description.format, subject.platform.soc);
    if (!refusal.empty()) {
        findings.report(subject.severity_for(linear.name), "refused", linear.tensor_name("weight"), "{}", refusal);
        return false;
    }
    if (linear.scheme.kind == Scheme::Kind::not_modelled) {
        findings.warn("not_modelled", linear.tensor_name("weight"),
                      "the scheme {} is not modelled, so the layer is not checked", linear.scheme.name);
        return false;
    }
    if (subject.drafts.hold(linear.name) && linear.scheme.is_quantized() && linear.weight != nullptr &&
        linear.weight->dtype != DType::int8) {
        findings.warn("dtype", linear.weight->name,
                      "it is {:.20}, but is described as {}, so the model does not run with speculative decoding (MTP)",
                      linear.weight->type, linear.scheme.name);
        return false;
    }
    bool sound = check_weight(linear, findings);
    if (sound && linear.scheme.packs_rows && !check_w4a8_layout(subject, linear, findings)) return false;
    for (const CompanionTensor& companion : companion_tensors)
        sound = check_companion(subject, linear, companion, findings) && sound;
    return sound;
}

}  // namespace cubesim
