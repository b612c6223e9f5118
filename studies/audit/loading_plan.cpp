#include <algorithm>
#include <ranges>

#include "kernels/quant_matmul/operator.hpp"
#include "studies/audit/audit.hpp"
#include "studies/audit/checks.hpp"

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

/// `parts` has a list of layers for each routed expert, or one list for any other projection.
Json projection_json(const AuditSubject& subject, const StoredProjection& stored) {
    const StoredLinear& first = *stored.parts.front();
    const bool is_routed = stored.fused.place == Place::routed_experts;
    Json parts = Json::array();
    for (Count expert = 0; expert < (is_routed ? stored.experts : 1); ++expert) {
        Json& names = parts.emplace_back(Json::array());
        for (const StoredLinear* part : stored.parts) {
            LayerName name = parse_layer_name(part->name);
            name.expert = expert;
            names.push_back(is_routed ? layer_name_text(name) : std::string(part->name));
        }
    }
    const Projection projection{stored.fused.name, stored.fused.place};
    const Values call = is_routed
                            ? grouped_launch(projection, 1, {1}, subject.serving).values
                            : matmul_launch(projection, first.scheme, 1, subject.serving, subject.platform.soc).values;
    return {{"kind", is_routed                                   ? "experts"
                     : subject.serving.runs_static(first.scheme) ? "static"
                                                                 : "dynamic"},
            {"parts", parts},
            {"scale_dtype", name_of(call.at(quant_matmul::x2_scale_dtype))},
            {"transposed", call.is_on(quant_matmul::transpose_x2)}};
}

Json loading_warnings(const AuditSubject& subject, const Audit& audit) {
    Json warnings = Json::array();
    const auto is_unused = [](const AuditFinding& finding) { return finding.check == "unused"; };
    if (const auto first = std::ranges::find_if(audit.findings, is_unused); first != audit.findings.end()) {
        const auto count = std::ranges::count_if(audit.findings, is_unused);
        warnings.push_back(fmt::format("{} is left out: {}{}", first->tensor, first->message,
                                       count > 1 ? "; `cubesim audit` names the others" : ""));
    }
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

Json loading_plan(const std::filesystem::path& folder, const Platform& platform, std::optional<DType> dtype) {
    const AuditOptions options{dtype};
    AuditFindings findings;
    AuditSubject subject = read_subject(folder, platform, options, findings);
    const Audit audit = run_checks(subject, findings);
    require_loadable(subject, audit);

    Json projections = Json::array();
    for (const StoredProjection& stored : find_projections(subject)) {
        if (stored.parts.front()->scheme.is_int8() && runs(subject, *stored.parts.front()))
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
            {"tied_embeddings", subject.model ? Json(subject.model->tied_embeddings) : Json()},
            {"projections", projections},
            {"norm_biases", norm_biases},
            {"unchecked", unchecked},
            {"left_out", left_out},
            {"warnings", loading_warnings(subject, audit)}};
}

}  // namespace cubesim
