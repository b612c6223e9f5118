// What the index and the description promise, against the tensors that the files hold.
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
    if (description.rules && description.rules->has_presets())
        findings.warn("description", file,
                      "a group is given by a preset's name, which the library reads but vllm-ascend 0.23 does not: "
                      "write out its `weights` and `input_activations`");
    if (description.format == CheckpointFormat::msmodelslim && subject.model &&
        subject.model->model_type == "qwen2_moe")
        findings.warn(
            "description", file,
            "vllm-ascend 0.23 does not find the experts of a qwen2_moe model in it, and stops with a KeyError");
    for (const std::string& scheme : description.other_schemes)
        findings.warn("not_modelled", scheme, "{} in {} is not modelled, so it is not checked", scheme, file);

    const auto int8 =
        std::ranges::find_if(subject.linears, [](const StoredLinear& linear) { return linear.scheme.is_quantized(); });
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
            findings.report(subject.severity_for(tensor), "missing", tensor,
                            "it is missing: the description has it as {:.60}, but no file holds it{}", scheme,
                            subject.drafts.hold(tensor) ? "; only speculative decoding (MTP) needs it" : "");
        const Scheme named = scheme_named(scheme);
        if (named.kind != Scheme::Kind::not_modelled && named.name != scheme)
            findings.warn("description", description_file_name,
                          "'{}' is read as {}, but vllm-ascend 0.23 knows a scheme only in capitals", scheme,
                          named.name);
        // A linear layer's own tensors go by its weight's entry, which check_tensors() reports.
        if (named.kind == Scheme::Kind::not_modelled &&
            entries.find(fmt::format("{}.weight", layer_and_suffix(tensor).first)) == entries.end())
            findings.warn("not_modelled", tensor, "the scheme {:.60} is not modelled, so it is not checked", scheme);
    }
    if (subject.description.format != CheckpointFormat::msmodelslim) return;
    for (const StoredTensor& tensor : subject.weights.tensors) {
        if (entries.contains(tensor.name)) continue;
        const auto [layer, suffix] = layer_and_suffix(tensor.name);
        const Severity severity = subject.severity_for(tensor.name);
        if (tensor.dtype == DType::int8 && tensor.shape.size() > 1) {
            findings.report(severity, "undescribed", tensor.name,
                            "it is int8, but has no entry in the description, so a loader stops or copies it unscaled "
                            "into a float layer");
        } else if (suffix == "weight" && is_projection_part(parse_layer_name(layer).local)) {
            findings.report(severity, "undescribed", tensor.name,
                            "it has no entry in the description, where the loader looks its scheme up");
        } else {
            findings.warn("undescribed", tensor.name, "it has no entry in the description");
        }
    }
}

}  // namespace

void check_contents(const AuditSubject& subject, AuditFindings& findings) {
    check_index(subject.weights, findings);
    check_description_file(subject, findings);
    check_description_entries(subject, findings);
}

}  // namespace cubesim
