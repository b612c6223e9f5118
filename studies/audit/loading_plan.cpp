#include <algorithm>
#include <ranges>

#include "kernels/quant_matmul/operator.hpp"
#include "studies/audit/audit.hpp"
#include "studies/audit/checks.hpp"
#include "studies/model/calls.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_findings_shown = 3;

bool is_left_out(StoredUse use) {
    return use != StoredUse::loaded && use != StoredUse::norm_bias && use != StoredUse::unchecked;
}

bool runs(const AuditSubject& subject, const StoredLinear& linear) {
    const auto tensors = subject.weights.starting_with(linear.tensor_name("weight"));
    return tensors.empty() || !is_left_out(subject.uses[tensors.data() - subject.weights.tensors.data()]);
}

void require_loadable(const AuditSubject& subject, const Audit& audit) {
    const std::string& folder = audit.folder;
    if (!subject.weights.ranks.empty())
        throw NotModelled("{}: it is vLLM's sharded state; give the checkpoint from which that was saved", folder);
    if (const std::string& method = subject.description.other_method; !method.empty())
        throw NotModelled("{}: the quant_method {} is not modelled", folder, method);
    for (const StoredLinear& linear : subject.linears) {
        if (linear.scheme.kind == Scheme::Kind::not_modelled && linear.scheme.refusal.empty() && runs(subject, linear))
            throw NotModelled("{}: {} has the scheme {}, which is not modelled", folder, linear.name,
                              linear.scheme.name);
    }
    if (audit.error_count == 0) return;
    std::string shown;
    for (const AuditFinding& finding : audit.findings | std::views::take(max_findings_shown)) {
        if (finding.severity == Severity::error) shown += fmt::format("\n  {}: {}", finding.tensor, finding.message);
    }
    throw InputError("{} would not run on the device; `cubesim audit` lists {} errors:{}", folder, audit.error_count,
                     shown);
}

std::string_view kind_of(const ServedProjection& served, const Serving& serving) {
    if (served.projection.place == Place::routed_experts) return served.scheme.is_int4() ? "w4a8_experts" : "experts";
    return served.scheme.is_int4() ? "w4a4" : serving.runs_static(served) ? "static" : "dynamic";
}

/// `parts` has a list of layers for each routed expert, or one list for any other projection. `modules` has the first
/// list's names within their `layer`, in the usual words. `op` is what quantizes the input, or for experts the product.
Json projection_json(const AuditSubject& subject, const StoredProjection& stored) {
    constexpr Elements many_rows = 4096;  // if a fused kernel is modelled for these, it is for any number
    const bool is_routed = stored.fused.place == Place::routed_experts;
    Json parts = Json::array();
    for (Count expert = 0; expert < (is_routed ? stored.experts : 1); ++expert) {
        Json& names = parts.emplace_back(Json::array());
        for (const StoredLinear* part : stored.parts)
            names.push_back(is_routed ? in_expert(part->name, expert) : std::string(part->name));
    }
    Json modules = Json::array();
    for (const Linear& part : stored.fused.parts) modules.push_back(part.name);

    const Serving& serving = subject.serving;
    const Platform& platform = subject.platform;
    const ServedProjection served = served_projection(subject, stored);
    const std::optional<Count> layer = parse_layer_name(stored.parts.front()->name).number;
    const LaunchCall product = is_routed
                                   ? expert_calls(served, a_row_each(served.projection), serving, platform).product.call
                                   : matmul_call(served, 1, serving, platform.soc);
    const bool after_add_norm = follows_add_norm(stored.fused.name, layer == 0);
    return {
        {"kind", kind_of(served, serving)},
        {"parts", parts},
        {"layer", layer ? Json(*layer) : Json()},
        {"modules", modules},
        {"op", is_routed ? product.op : quantizer_call(served, after_add_norm, many_rows, serving, platform).call.op},
        {"packs_rows", served.scheme.packs_rows},
        {"scale_dtype", name_of(product.values.find(quant_matmul::x2_scale_dtype).value_or(serving.dtype))},
        {"transposed", product.values.is_on(quant_matmul::transpose_x2)}};
}

Json loading_warnings(const AuditSubject& subject, const Audit& audit) {
    Json warnings = Json::array();
    const auto is_unused = [](const AuditFinding& finding) { return finding.check == "unused"; };
    if (const auto first = std::ranges::find_if(audit.findings, is_unused); first != audit.findings.end()) {
        const auto count = std::ranges::count_if(audit.findings, is_unused);
        warnings.push_back(fmt::format("{} is left out: {}{}", first->tensor, first->message,
                                       count > 1 ? "; `cubesim audit` names the others" : ""));
    }
    if (std::ranges::count(audit.findings, "shared_gate", &AuditFinding::check) > 0)
        warnings.push_back(
            "shared_expert_gate is applied, though vllm-ascend 0.23 leaves it out of a quantized shared expert");
    for (const std::string& scheme : subject.description.other_schemes)
        warnings.push_back(fmt::format("{} is not modelled, so attention and its cache stay float", scheme));
    for (const auto& [use, count, first] : audit.uses) {
        if (use == StoredUse::encoder || use == StoredUse::speculative)
            warnings.push_back(fmt::format("only the decoder is loaded, without {} {} tensors such as {}", count,
                                           name_of(use), first));
    }
    return warnings;
}

}  // namespace

Json loading_plan(const std::filesystem::path& folder, const Platform& platform, std::optional<DType> dtype,
                  bool eager) {
    const AuditOptions options{dtype};
    AuditFindings findings;
    AuditSubject subject = read_subject(folder, platform, options, findings);
    const Audit audit = run_checks(subject, findings);
    require_loadable(subject, audit);
    std::optional<FusedNorms>& norms = subject.serving.norms;
    if (subject.model && !eager) norms = fused_norms_of(*subject.model, subject.description, platform.soc);

    Json projections = Json::array();
    for (const StoredProjection& stored : find_projections(subject)) {
        if (stored.parts.front()->scheme.is_quantized() && runs(subject, *stored.parts.front()))
            projections.push_back(projection_json(subject, stored));
    }
    if (projections.empty())
        throw InputError("{}: its decoder has no int8 weights, so Transformers can load it as it is", folder.string());
    Json norm_biases = Json::array();
    Json unchecked = Json::array();
    Json left_out = Json::array();
    for (auto use = subject.uses.begin(); const StoredTensor& tensor : subject.weights.tensors) {
        if (*use == StoredUse::norm_bias) norm_biases.push_back(tensor.name);
        if (*use == StoredUse::unchecked) unchecked.push_back(tensor.name);
        if (is_left_out(*use++)) left_out.push_back(tensor.name);
    }
    Json files = Json::array();
    for (const std::filesystem::path& file : subject.weights.files) files.push_back(file.lexically_relative(folder));
    const std::string prefix = subject.weights.decoder_prefix();
    return {{"dtype", name_of(subject.serving.dtype)},
            {"files", files},
            {"prefix", prefix},
            {"head", head_name(prefix)},
            {"fused_norms", norms ? Json{{"epsilon", norms->epsilon},
                                         {"have_bias", norms->have_bias},
                                         {"adds_one", !subject.model->norms_take_bias}}
                                  : Json()},
            {"swiglu_limit", subject.serving.swiglu_limit},
            {"tied_embeddings", subject.model ? Json(subject.model->tied_embeddings) : Json()},
            {"projections", projections},
            {"norm_biases", norm_biases},
            {"unchecked", unchecked},
            {"left_out", left_out},
            {"warnings", loading_warnings(subject, audit)}};
}

}  // namespace cubesim
