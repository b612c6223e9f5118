// What the index, the description and config.json promise, against the tensors that the files hold.
#include <algorithm>

#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

void check_index(const WeightFiles& weights, AuditFindings& findings) {
    const std::string index = weights.index.filename();
    for (const auto& [tensor, file, file_exists] : weights.lost) {
        if (!file_exists) findings.error("files", file, "{} names this file, but it is not in the folder", index);
        findings.error("missing", tensor, "it is missing: {} puts it in {}, which {}", index, file,
                       file_exists ? "does not hold it" : "is not in the folder");
    }
    for (std::size_t later = 1; later < weights.tensors.size(); ++later) {
        const StoredTensor& first = weights.tensors[later - 1];
        const StoredTensor& second = weights.tensors[later];
        if (first.name != second.name) continue;
        findings.error("files", first.name, "both {} and {} hold it, and the loader takes whichever it reads last",
                       weights.files[first.file].filename().string(), weights.files[second.file].filename().string());
    }
}

void check_description_file(const AuditSubject& subject, AuditFindings& findings) {
    const CheckpointDescription& description = subject.description;
    const std::string file = description.file.filename();
    if (description.format == CheckpointFormat::msmodelslim && file != description_file_name)
        findings.error("description", file, "vllm-ascend does not find this export for MindIE: name it {}",
                       description_file_name);
    for (const std::string& scheme : description.other_schemes)
        findings.warn("not_modelled", scheme, "{} in {} is not modelled, so it is not checked", scheme, file);

    const auto int8 =
        std::ranges::find_if(subject.linears, [](const StoredLinear& linear) { return linear.scheme.is_int8(); });
    if (!description.other_method.empty()) {
        findings.warn("not_modelled", "config.json",
                      "the quant_method {} is not modelled, so its layers are not checked", description.other_method);
    } else if (int8 == subject.linears.end()) {
        findings.warn("not_checked", "*.safetensors", "there is no W8A8 layer to check");
    } else if (description.format == CheckpointFormat::undescribed) {
        findings.error(
            "description", description_file_name,
            "it is missing, and config.json has no compressed-tensors quantization_config either. The tensors "
            "of {} show {} {}, but the loader will build float layers and stop at their scales",
            int8->name, int8->scheme.has_static_tensors() ? "static" : "dynamic", int8->scheme.name);
    }
}

void check_description_entries(const AuditSubject& subject, AuditFindings& findings) {
    const auto& entries = subject.description.entries;
    for (const auto& [tensor, scheme] : entries) {
        const bool is_tied_head =
            tensor.ends_with("lm_head.weight") && (!subject.model || subject.model->tied_embeddings);
        if (subject.weights.find(tensor) == nullptr && !is_tied_head)
            findings.error("missing", tensor, "it is missing: the description has it as {:.60}, but no file holds it",
                           scheme);
        // A linear layer's own tensors go by its weight's entry, which check_tensors() reports.
        const Scheme::Kind kind = scheme_named(scheme).kind;
        if (kind == Scheme::Kind::not_modelled &&
            entries.find(fmt::format("{}.weight", layer_and_suffix(tensor).first)) == entries.end())
            findings.warn("not_modelled", tensor, "the scheme {:.60} is not modelled, so it is not checked", scheme);
    }
    if (subject.description.format != CheckpointFormat::msmodelslim) return;
    for (const StoredTensor& tensor : subject.weights.tensors) {
        if (entries.contains(tensor.name)) continue;
        const auto [layer, suffix] = layer_and_suffix(tensor.name);
        if (tensor.dtype == DType::int8 && tensor.shape.size() > 1) {
            findings.error("undescribed", tensor.name,
                           "it is int8, but has no entry in the description, so a loader stops or copies it unscaled "
                           "into a float layer");
        } else if (suffix == "weight" && is_projection_part(parse_layer_name(layer).local)) {
            findings.error("undescribed", tensor.name,
                           "it has no entry in the description, where the loader looks its scheme up");
        } else {
            findings.warn("undescribed", tensor.name, "it has no entry in the description");
        }
    }
}

/// Returns whether the layer has a weight.
bool check_expected_linear(const AuditSubject& subject, const LayerName& name, const Linear& expected,
                           AuditFindings& findings) {
    const std::string layer = layer_name_text(name);
    const StoredTensor* weight = subject.weights.find(layer + ".weight");
    const std::optional<Scheme> scheme = subject.description.scheme_of(layer);
    if (scheme && scheme->kind == Scheme::Kind::not_modelled)
        return false;  // its weight may be packed, under another name
    if (weight == nullptr) {
        findings.error("missing", layer + ".weight", "it is missing, though config.json calls for this layer");
    } else if (weight->shape != Shape{expected.n, expected.k}) {
        findings.error("shape", weight->name, "its shape is {}, but config.json calls for {}",
                       shape_text(weight->shape), shape_text({expected.n, expected.k}));
    }
    return weight != nullptr;
}

void check_against_config(const AuditSubject& subject, const ModelConfig& model, AuditFindings& findings) {
    constexpr Count most_absent_experts = 16;  // that are reported for a layer, however many config.json claims
    LayerName name{.prefix = "model."};
    for (const StoredLinear& linear : subject.linears) {
        if (const LayerName stored = parse_layer_name(linear.name); stored.number) name.prefix = stored.prefix;
    }
    for (name.number = 0; *name.number < std::ssize(model.layers); ++*name.number) {
        // Float experts can be stacked in one tensor for all.
        const bool stacked =
            !subject.weights.starting_with(fmt::format("{}layers.{}.mlp.experts.down_proj", name.prefix, *name.number))
                 .empty();
        for (const Linear& expected : linears_of(model, model.layers[*name.number])) {
            const bool is_routed = expected.name.starts_with("mlp.experts.");
            if (is_routed && stacked) continue;
            name.local = expected.name;
            Count absent = 0;
            for (Count expert = 0; expert < (is_routed ? model.experts->count : 1) && absent < most_absent_experts;
                 ++expert) {
                name.expert = expert;
                absent += check_expected_linear(subject, name, expected, findings) ? 0 : 1;
            }
        }
    }
}

}  // namespace

void check_contents(const AuditSubject& subject, AuditFindings& findings) {
    check_index(subject.weights, findings);
    check_description_file(subject, findings);
    check_description_entries(subject, findings);
    if (subject.model && subject.description.other_method.empty())
        check_against_config(subject, *subject.model, findings);
}

}  // namespace cubesim
