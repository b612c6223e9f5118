// The projections that the loader fuses from a checkpoint's layers, and the calls that one rank makes with them.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "base/interrupt.hpp"
#include "studies/audit/checks.hpp"
#include "studies/model/calls.hpp"

namespace cubesim {
namespace {

/// No rule of the API that a checkpoint can break depends on the number of rows.
constexpr Elements audited_tokens = 16;

/// What the API says to a call.
struct CallVerdict {
    std::vector<std::string> errors;
    std::vector<std::string> warnings;
};

class ProjectionChecks {
public:
    ProjectionChecks(const AuditSubject& subject, AuditFindings& findings) : subject_(subject), findings_(findings) {}

    void run() {
        check_heads();
        check_experts();
        for (const StoredProjection& stored : find_projections(subject_)) {
            check_interrupt();
            for (const StoredLinear* part : stored.parts)
                check_agreement(stored.fused.name, *stored.parts.front(), *part);
            check_launch(stored);
            check_shared_gate(stored);
            if (stored.fused.place == Place::routed_experts) check_one_scheme(*stored.parts.front());
        }
        for (const auto& [finding, layers] : in_encoder_) {
            const auto& [severity, check, message] = finding;
            findings_.report(severity, check, layers.front()->tensor_name("weight"), "{}{}", message,
                             layers.size() > 1 ? fmt::format(" (in {} blocks)", layers.size()) : "");
        }
    }

private:
    void check_heads() {
        try {
            if (subject_.model) require_divisible_heads(*subject_.model, subject_.options.parallel);
        } catch (const InputError& error) {
            findings_.error("parallel", "config.json", "at tp {}, {}", subject_.options.parallel.tp, error.what());
        }
    }

    void check_experts() {
        std::map<std::string, const StoredLinear*> firsts;
        for (const StoredLinear& linear : subject_.linears) {
            if (!parse_layer_name(linear.name).expert) continue;
            const StoredLinear* first = firsts.try_emplace(in_expert(linear.name, 0), &linear).first->second;
            if (first->scheme == linear.scheme) continue;
            findings_.error("fused", linear.tensor_name("weight"),
                            "it is {}, but {} is {}, and the first expert decides for all", linear.scheme.name,
                            first->name, first->scheme.name);
        }
    }

    void check_one_scheme(const StoredLinear& part) {
        const LayerName name = parse_layer_name(part.name);
        const StoredLinear* first = first_of_experts_.try_emplace({name.prefix, name.number}, &part).first->second;
        if (const std::string refusal = refusal_of_experts(first->scheme, part.scheme); !refusal.empty())
            findings_.error("fused", part.tensor_name("weight"), "{}", refusal);
    }

    void check_shared_gate(const StoredProjection& stored) {
        const std::optional<ModelConfig>& model = subject_.model;
        if (!stored.in_fused_expert || stored.parts.size() > 1 || !model || !model->experts ||
            !model->experts->shared_gate)
            return;
        findings_.warn("shared_gate", stored.parts.front()->tensor_name("weight"),
                       "vllm-ascend 0.23 does not apply shared_expert_gate to a quantized shared "
                       "expert, so that release gives wrong outputs. Leave the shared expert float");
    }

    std::optional<float> single_value(const StoredLinear& linear, std::string_view suffix) const {
        const StoredTensor* stored = subject_.find(linear, suffix);
        if (stored == nullptr || !stored->dtype || stored->size != size_of(*stored->dtype)) return std::nullopt;
        return subject_.weights.map(*stored).floats().front();
    }

    void check_agreement(std::string_view projection, const StoredLinear& first, const StoredLinear& part) {
        constexpr float rounding = 0x1p-9F;  // half a step of bfloat16, in which the loader keeps these values
        if (part.scheme != first.scheme) {
            findings_.error("fused", part.tensor_name("weight"),
                            "it is {}, but {} is {}; the parts of the fused {} must have one scheme, or loading fails",
                            part.scheme.name, first.name, first.scheme.name, projection);
        } else if (part.k() != first.k()) {
            findings_.error("fused", part.tensor_name("weight"),
                            "it has {} inputs, but {} has {}, so they cannot be fused into {}", part.k(), first.name,
                            first.k(), projection);
        }
        if (!part.scheme.has_static_tensors() || !first.scheme.has_static_tensors()) return;
        for (const char* suffix : {"input_scale", "input_offset"}) {
            const std::optional<float> own = single_value(part, suffix);
            const std::optional<float> firsts = single_value(first, suffix);
            if (!own || !firsts || !(std::abs(*own - *firsts) > rounding * std::abs(*firsts))) continue;
            findings_.error("fused", part.tensor_name(suffix),
                            "it is {} and differs from {}, which is {}; the fused {} keeps one of them, so the other "
                            "part's outputs are wrong",
                            *own, first.tensor_name(suffix), *firsts, projection);
        }
    }

    const CallVerdict& verdict_on(const LaunchCall& call) {
        const auto [known, is_new] = verdicts_.try_emplace(call);
        CallVerdict& verdict = known->second;
        if (!is_new) return verdict;
        try {
            const SharedPlan plan = call.plan(subject_.platform);
            verdict = {plan->mistakes, plan->warnings};
        } catch (const Refusal& refusal) {
            verdict.errors = {fmt::format("it is refused with {}", refusal.what())};
        } catch (const InputError& limit) {
            verdict.warnings = {fmt::format("the call is not checked: {}", limit.what())};
        }
        return verdict;
    }

    CallVerdict verdict_on(const ServedProjection& served) {
        const Platform& platform = subject_.platform;
        const Serving& serving = subject_.serving;
        if (std::string refusal = refusal_of_projection(served, subject_.options.parallel, serving); !refusal.empty())
            return {{std::move(refusal)}};
        if (served.projection.place == Place::routed_experts) {
            if (!serving_rules(platform.soc).has_grouped_matmul) return {{}, {std::string(unmodelled_310p_experts)}};
            return verdict_on(expert_calls(served, a_row_each(served.projection), serving, platform).product.call);
        }
        CallVerdict verdict = verdict_on(matmul_call(served, audited_tokens, serving, platform.soc));
        if (!verdict.errors.empty()) return verdict;
        const CallVerdict& quantize = verdict_on(quantizer_call(served, false, audited_tokens, serving, platform).call);
        verdict.errors = quantize.errors;
        verdict.warnings.insert(verdict.warnings.end(), quantize.warnings.begin(), quantize.warnings.end());
        return verdict;
    }

    /// An encoder's blocks are alike, so each kind of layer in them gets one finding.
    void report(Severity severity, std::string_view check, std::span<const StoredLinear* const> parts,
                const std::string& message) {
        if (parse_block_name(parts.front()->name).number) {
            in_encoder_[{severity, check, message}].push_back(parts.front());
            return;
        }
        for (const StoredLinear* part : parts)
            findings_.report(severity, check, part->tensor_name("weight"), "{}", message);
    }

    void check_launch(const StoredProjection& stored) {
        const std::vector<const StoredLinear*>& parts = stored.parts;
        const Scheme& scheme = parts.front()->scheme;
        if (scheme.kind == Scheme::Kind::not_modelled) return;
        ServedProjection served;
        try {
            served = served_projection(subject_, stored);
        } catch (const InputError& error) {
            report(Severity::error, "parallel", std::span(parts).first(1),
                   fmt::format("at tp {}, {}", subject_.options.parallel.tp, error.what()));
            return;
        }
        const Projection& projection = served.projection;
        // check_tensors() judges W4A8 elsewhere, and int4 on a chip that has none.
        const bool is_w4a8 = scheme.kind == Scheme::Kind::w4a8_dynamic;
        if (!scheme.is_quantized() || (is_w4a8 && projection.place != Place::routed_experts) ||
            (scheme.is_int4() && !serving_rules(subject_.platform.soc).has_int4))
            return;
        const CallVerdict verdict = verdict_on(served);
        // How a layer that is not known is cut is not known either.
        const bool is_whole = projection.place == Place::elsewhere && projection.name != "lm_head";
        const std::string call = fmt::format("{} has k {} and n {} {}", projection.name, projection.k, projection.n,
                                             is_whole ? "in the checkpoint" : "on each rank");
        if (!verdict.errors.empty())
            report(Severity::error, "refused", parts, fmt::format("{}, and {}", call, fmt::join(verdict.errors, "; ")));
        if (!verdict.warnings.empty())
            report(Severity::warning, "call", parts,
                   fmt::format("{}, and {}", call, fmt::join(verdict.warnings, "; ")));
    }

    const AuditSubject& subject_;
    AuditFindings& findings_;
    std::map<LaunchCall, CallVerdict> verdicts_;
    std::map<std::pair<std::string_view, std::optional<Count>>, const StoredLinear*> first_of_experts_;  ///< by layer
    std::map<std::tuple<Severity, std::string_view, std::string>, std::vector<const StoredLinear*>> in_encoder_;
};

}  // namespace

LayerName parse_linear_name(std::string_view linear) {
    LayerName name = parse_layer_name(linear);
    return name.number ? name : parse_block_name(linear);
}

std::vector<StoredProjection> find_projections(const AuditSubject& subject) {
    struct Layer {
        std::map<std::string, const StoredLinear*> linears;  ///< by their local names
        Count experts = 0;
    };
    std::map<std::pair<std::string_view, std::optional<Count>>, Layer> layers;
    for (const StoredLinear& linear : subject.linears) {
        const LayerName name = parse_linear_name(linear.name);
        // Whatever stands outside the layers is a projection of its own.
        Layer& layer = layers[{name.number ? name.prefix : linear.name, name.number}];
        layer.experts = std::max(layer.experts, name.expert.value_or(-1) + 1);
        if (linear.is_matrix()) layer.linears.try_emplace(name.local, &linear);
    }
    std::vector<StoredProjection> projections;
    for (const auto& [place, layer] : layers) {
        std::vector<Linear> linears;
        linears.reserve(layer.linears.size());
        for (const auto& [name, linear] : layer.linears)
            linears.push_back({name, linear->k(), linear->n(), subject.loads(linear->tensor_name("bias"))});
        const std::vector<FusedLinears> all = fuse_linears(linears);
        std::map<std::string, Scheme> schemes;
        for (const FusedLinears& fused : all) schemes[fused.name] = layer.linears.at(fused.parts.front().name)->scheme;
        for (const FusedLinears& fused : all) {
            projections.push_back(
                {fused,
                 {},
                 layer.experts,
                 fused.place == Place::shared_expert && fuses_shared_expert(schemes, subject.platform.soc)});
            for (const Linear& part : fused.parts) projections.back().parts.push_back(layer.linears.at(part.name));
        }
    }
    return projections;
}

ServedProjection served_projection(const AuditSubject& subject, const StoredProjection& stored) {
    constexpr Count max_experts = 1 << 16;
    const std::optional<ModelConfig>& model = subject.model;
    return {
        projection_on_rank(
            stored.fused, subject.options.parallel, model && model->grouped_query ? model->grouped_query->kv_heads : 0,
            model && model->experts ? model->experts->count : std::clamp<Count>(stored.experts, 1, max_experts)),
        stored.parts.front()->scheme, stored.in_fused_expert};
}

void check_projections(const AuditSubject& subject, AuditFindings& findings) {
    ProjectionChecks(subject, findings).run();
}

}  // namespace cubesim
