// The projections that the loader fuses from a checkpoint's layers, and the calls that one rank makes with them.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/interrupt.hpp"
#include "studies/audit/checks.hpp"

namespace cubesim {
namespace {

/// No rule of the API that a checkpoint can break depends on the number of rows.
constexpr Elements audited_tokens = 16;

/// The linear layers of one decoder layer, by their local names. Routed experts are represented by the first.
struct DecoderLayer {
    std::map<std::string, const StoredLinear*> linears;
    Count experts = 0;
};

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
        std::map<std::pair<std::string_view, std::optional<Count>>, DecoderLayer> layers;
        for (const StoredLinear& linear : subject_.linears) {
            const LayerName name = parse_layer_name(linear.name);
            // Whatever stands outside the decoder's layers is a projection of its own.
            DecoderLayer& layer = layers[{name.number ? name.prefix : linear.name, name.number}];
            layer.experts = std::max(layer.experts, name.expert.value_or(-1) + 1);
            const StoredLinear* first = layer.linears.try_emplace(name.local, &linear).first->second;
            if (first->scheme != linear.scheme) {
                findings_.error("fused", linear.tensor_name("weight"),
                                "it is {}, but {} is {}, and the first expert decides for all", linear.scheme.name,
                                first->name, first->scheme.name);
            }
        }
        for (const auto& [place, layer] : layers) check_layer(layer);
    }

private:
    void check_heads() {
        try {
            if (subject_.model) require_divisible_heads(*subject_.model, subject_.options.parallel);
        } catch (const InputError& error) {
            findings_.error("parallel", "config.json", "at tp {}, {}", subject_.options.parallel.tp, error.what());
        }
    }

    void check_layer(const DecoderLayer& layer) {
        check_interrupt();
        std::vector<Linear> linears;
        for (const auto& [name, linear] : layer.linears) {
            if (linear->is_matrix())
                linears.push_back({name, linear->k(), linear->n(), subject_.find(*linear, "bias") != nullptr});
        }
        for (const FusedLinears& fused : fuse_linears(linears)) {
            std::vector<const StoredLinear*> parts;
            parts.reserve(fused.parts.size());
            for (const Linear& part : fused.parts) parts.push_back(layer.linears.at(part.name));
            for (const StoredLinear* part : parts) check_agreement(fused.name, *parts.front(), *part);
            check_launch(fused, parts, layer.experts);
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
        if (projection.name == "self_attn.kv_b_proj") return {{"vllm-ascend needs this layer in float"}};
        if (projection.place != Place::routed_experts)
            return verdict_on(matmul_launch(projection, scheme, audited_tokens, subject_.serving, soc));
        if (!scheme.has_dynamic_tensors())
            return {{fmt::format("routed experts must be W8A8_DYNAMIC, not {}", scheme.name)}};
        if (soc.is_310p()) return {{}, {std::string(unmodelled_310p_experts)}};
        return verdict_on(grouped_launch(projection, projection.groups, Shape(projection.groups, 1), subject_.serving));
    }

    void check_launch(const FusedLinears& fused, const std::vector<const StoredLinear*>& parts, Count stored_experts) {
        constexpr Count most_experts = 1 << 16;
        const std::optional<ModelConfig>& model = subject_.model;
        const Scheme& scheme = parts.front()->scheme;
        if (scheme.kind == Scheme::Kind::not_modelled) return;
        Projection projection;
        try {
            projection = projection_on_rank(
                fused, subject_.options.parallel, model && model->grouped_query ? model->grouped_query->kv_heads : 0,
                model && model->experts ? model->experts->count : std::clamp<Count>(stored_experts, 1, most_experts));
        } catch (const InputError& error) {
            findings_.error("parallel", parts.front()->tensor_name("weight"), "at tp {}, {}",
                            subject_.options.parallel.tp, error.what());
            return;
        }
        if (!scheme.is_int8()) return;
        const CallVerdict verdict = verdict_on(projection, scheme);
        const std::string call =
            fmt::format("{} has k {} and n {} on each rank", projection.name, projection.k, projection.n);
        for (const StoredLinear* part : parts) {
            const std::string weight = part->tensor_name("weight");
            if (!verdict.errors.empty())
                findings_.error("refused", weight, "{}, and {}", call, fmt::join(verdict.errors, "; "));
            if (!verdict.warnings.empty())
                findings_.warn("call", weight, "{}, and {}", call, fmt::join(verdict.warnings, "; "));
        }
    }

    const AuditSubject& subject_;
    AuditFindings& findings_;
    std::map<LaunchCall, CallVerdict> verdicts_;
};

}  // namespace

void check_projections(const AuditSubject& subject, AuditFindings& findings) {
    ProjectionChecks(subject, findings).run();
}

}  // namespace cubesim
