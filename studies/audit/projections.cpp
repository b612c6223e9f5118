// The projections that the loader fuses from a checkpoint's layers, and the calls that one rank makes with them.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "base/interrupt.hpp"
#include "studies/audit/checks.hpp"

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
            LayerName name = parse_layer_name(linear.name);
            if (!std::exchange(name.expert, std::nullopt)) continue;
            const StoredLinear* first = firsts.try_emplace(layer_name_text(name), &linear).first->second;
            if (first->scheme == linear.scheme) continue;
            findings_.error("fused", linear.tensor_name("weight"),
                            "it is {}, but {} is {}, and the first expert decides for all", linear.scheme.name,
                            first->name, first->scheme.name);
        }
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

    CallVerdict verdict_on(const Projection& projection, const Scheme& scheme) {
        const Soc& soc = subject_.platform.soc;
        if (projection.place != Place::routed_experts) {
            const Serving& serving = subject_.serving;
            CallVerdict verdict = verdict_on(matmul_launch(projection, scheme, audited_tokens, serving, soc));
            if (!verdict.errors.empty()) return verdict;
            const CallVerdict& quantize =
                verdict_on(quantize_launch(serving.runs_static(scheme), audited_tokens, projection.k, serving));
            verdict.errors = quantize.errors;
            verdict.warnings.insert(verdict.warnings.end(), quantize.warnings.begin(), quantize.warnings.end());
            return verdict;
        }
        if (!scheme.has_dynamic_tensors())
            return {{fmt::format("routed experts must be W8A8_DYNAMIC, not {}", scheme.name)}};
        if (!serving_rules(soc).has_grouped_matmul) return {{}, {std::string(unmodelled_310p_experts)}};
        return verdict_on(grouped_launch(projection, projection.groups, Shape(projection.groups, 1), subject_.serving));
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
        const auto& [fused, parts, stored_experts] = stored;
        constexpr Count max_experts = 1 << 16;
        const std::optional<ModelConfig>& model = subject_.model;
        const Scheme& scheme = parts.front()->scheme;
        if (scheme.kind == Scheme::Kind::not_modelled) return;
        Projection projection;
        try {
            projection = projection_on_rank(
                fused, subject_.options.parallel, model && model->grouped_query ? model->grouped_query->kv_heads : 0,
                model && model->experts ? model->experts->count : std::clamp<Count>(stored_experts, 1, max_experts));
        } catch (const InputError& error) {
            report(Severity::error, "parallel", std::span(parts).first(1),
                   fmt::format("at tp {}, {}", subject_.options.parallel.tp, error.what()));
            return;
        }
        if (!scheme.is_int8()) return;
        const CallVerdict verdict = verdict_on(projection, scheme);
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
        for (const FusedLinears& fused : fuse_linears(linears)) {
            projections.push_back({fused, {}, layer.experts});
            for (const Linear& part : fused.parts) projections.back().parts.push_back(layer.linears.at(part.name));
        }
    }
    return projections;
}

void check_projections(const AuditSubject& subject, AuditFindings& findings) {
    ProjectionChecks(subject, findings).run();
}

}  // namespace cubesim
