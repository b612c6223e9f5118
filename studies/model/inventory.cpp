#include "studies/model/inventory.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/files/mapped_file.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "studies/checkpoint/layer_name.hpp"
#include "studies/model/float_tensors.hpp"
#include "studies/model/serving.hpp"

namespace cubesim {
namespace {

/// The user's choice, or else the checkpoint's, or else what the published recipes mostly do.
class SchemeChooser {
public:
    SchemeChooser(const ModelSource& model, const Platform& platform, std::optional<Scheme> chosen)
        : model_(model),
          soc_(platform.soc),
          chosen_(std::move(chosen)),
          takes_token_scales_(serving_rules(platform.soc).has_token_scales ||
                              platform.options.is_on(quant_matmul::allow_cann9)),
          prefix_(model.description.decoder_prefix().value_or(model.config.multimodal ? "model.language_model."
                                                                                      : "model.")) {}

    const std::string& prefix() const { return prefix_; }

    /// `layer` comes before the names of the layer's tensors.
    Scheme scheme_of(const FusedLinears& fused, const std::string& layer) {
        const Scheme scheme = chosen_ ? chosen(fused) : is_described() ? described(fused, layer) : assumed(fused);
        const std::string refusal =
            refusal_of_scheme(scheme, fused.parts.front().name, model_.description.format, soc_);
        if (!refusal.empty()) throw InputError("{}", refusal);
        return scheme;
    }

    std::string origin() const {
        if (chooses_w4a8()) return "W4A8_DYNAMIC as chosen for routed experts, and W8A8_DYNAMIC elsewhere";
        if (chosen_)
            return fmt::format("{} as chosen{}", chosen_->name,
                               model_.config.experts && chosen_->kind != Scheme::Kind::w8a8_dynamic
                                   ? ", but experts are always W8A8_DYNAMIC"
                                   : "");
        if (is_described()) return fmt::format("the checkpoint's ({})", name_of(model_.description.format));
        const char* schemes = !takes_token_scales_         ? "static, since this chip takes no scale for each token"
                              : assumes_static_attention() ? "static attention and dynamic MLPs"
                                                           : "dynamic everywhere";
        const std::string_view left_float = model_.config.float_in_recipes;
        return fmt::format("assumed, as there is no W8A8 checkpoint: {}{}", schemes,
                           left_float.empty() ? "" : fmt::format(", but {} is float, as published", left_float));
    }

    /// Throws InputError if the checkpoint does not load on this chip.
    void check_checkpoint() {
        if (chooses_w4a8() && !model_.config.experts)
            throw InputError("W4A8_DYNAMIC is for routed experts, and the model has none");
        if (chosen_) return;
        if (const std::string_view refusal = refusal_of_format(model_.description.format, soc_); !refusal.empty())
            throw InputError("{}", refusal);
        const std::optional<Scheme> head =
            model_.description.scheme_of(head_name(prefix_, model_.config.spelling), false);
        if (head && head->kind != Scheme::Kind::floating && !model_.config.tied_embeddings)
            leave_out(fmt::format("lm_head is {}, but is not timed", head->name));
    }

    std::set<std::string> warnings;
    bool complete = true;

private:
    bool is_described() const { return model_.description.format != CheckpointFormat::undescribed; }

    bool chooses_w4a8() const { return chosen_ && chosen_->kind == Scheme::Kind::w4a8_dynamic; }
    bool assumes_static_attention() const { return model_.config.experts && !model_.config.compressed; }

    Scheme chosen(const FusedLinears& fused) const {
        if (fused.parts.front().usually_float) return {};
        const bool is_routed = fused.place == Place::routed_experts;
        const bool is_expert =
            is_routed || (fused.place == Place::shared_expert && serving_rules(soc_).has_fused_quantizers);
        return (chooses_w4a8() ? is_routed : !is_expert) ? *chosen_ : scheme_named("W8A8_DYNAMIC");
    }

    Scheme assumed(const FusedLinears& fused) const {
        if (fused.parts.front().usually_float || fused.name == model_.config.float_in_recipes) return {};
        const bool is_static = !takes_token_scales_ || (assumes_static_attention() && fused.place == Place::attention);
        return scheme_named(is_static && fused.place != Place::routed_experts ? "W8A8" : "W8A8_DYNAMIC");
    }

    void leave_out(std::string warning) {
        warnings.insert(std::move(warning));
        complete = false;
    }

    Scheme described(const FusedLinears& fused, const std::string& layer) {
        std::optional<Scheme> first;
        for (const Linear& part : fused.parts) {
            std::optional<Scheme> scheme =
                model_.description.scheme_of(layer + spelled(part.name, model_.config.spelling));
            if (!scheme) scheme = model_.description.scheme_of(layer + spelled(part.name, Spelling::usual));
            if (!scheme && !part.usually_float)
                leave_out(fmt::format(
                    "the description leaves out {} in some layers, where it is taken as float; run `cubesim audit`",
                    part.name));
            if (!first) first = scheme.value_or(Scheme{});
            if (scheme && scheme != first)
                warnings.insert(fmt::format(
                    "the parts of {} have different schemes, so the model does not load; run `cubesim audit`",
                    fused.name));
        }
        if (first->kind == Scheme::Kind::not_modelled)
            leave_out(fmt::format("{} has the scheme {}, which is not modelled, so the totals leave it out", fused.name,
                                  first->name));
        return *first;
    }

    const ModelSource& model_;
    const Soc& soc_;
    std::optional<Scheme> chosen_;
    bool takes_token_scales_;
    std::string prefix_;
};

constexpr double float_weight_bytes = size_of(DType::bfloat16);

/// A quantized weight comes with about 8 bytes of scales and bias for each output. W4A8 has a scale word, an assist
/// bias and an offset that is never read.
double bytes_of_one(const ServedProjection& served) {
    const Scheme::Kind kind = served.scheme.kind;
    const double beside = kind == Scheme::Kind::floating ? 0 : kind == Scheme::Kind::w4a8_dynamic ? 16 : 8;
    return (served.scheme.weight_bits / 8.0 * served.projection.k + beside) * served.projection.n;
}

struct LayerRuns {
    std::string prefix;  ///< of its tensors' names
    ModelConfig::Layer layer;
    Count runs = 1;
    bool is_first = false;
    bool is_draft = false;
};

std::vector<ServedProjection> projections_in(const ModelConfig& config, const LayerRuns& layer,
                                             const Parallelism& parallel, const Soc& soc, SchemeChooser& chooser) {
    std::vector<ServedProjection> projections;
    std::map<std::string, Scheme> schemes;
    for (const FusedLinears& fused : fuse_linears(linears_of(config, layer.layer))) {
        projections.push_back(
            {projection_on_rank(fused, parallel, config.grouped_query ? config.grouped_query->kv_heads : 0,
                                config.experts ? config.experts->count : 0),
             chooser.scheme_of(fused, layer.prefix)});
        schemes[fused.name] = projections.back().scheme;
    }
    if (schemes.contains("experts.down_proj")) {
        const std::string refusal = refusal_of_experts(schemes["experts.gate_up_proj"], schemes["experts.down_proj"]);
        if (!refusal.empty()) chooser.warnings.insert(refusal);
    }
    for (ServedProjection& served : projections)
        served.in_fused_expert = served.projection.place == Place::shared_expert && fuses_shared_expert(schemes, soc);
    return projections;
}

void add_projections(Inventory& inventory, const ModelConfig& config, const LayerRuns& layer,
                     std::span<const ServedProjection> projections) {
    const bool sizes_expert = layer.layer.experts && !layer.is_draft;
    if (sizes_expert) inventory.expert_bytes = 0;
    for (const ServedProjection& served : projections) {
        const Projection& projection = served.projection;
        inventory.weight_bytes += bytes_of_one(served) * std::max<Count>(projection.groups, 1);
        if (sizes_expert && projection.groups > 0) inventory.expert_bytes += bytes_of_one(served);
        if (layer.runs == 0) continue;
        auto same = std::ranges::find_if(inventory.projections, [&](const LayeredProjection& known) {
            return known.served == served && known.is_draft == layer.is_draft;
        });
        if (same == inventory.projections.end())
            same = inventory.projections.insert(
                same, {served, layer.is_draft, config.compressed && projection.name == "indexer.wq_b"});
        same->runs += layer.runs;
        if (follows_add_norm(projection.name, layer.is_first)) same->after_add_norm += layer.runs;
    }
}

}  // namespace

ModelSource read_model(const std::filesystem::path& path) {
    std::error_code absent;
    const std::filesystem::path file = std::filesystem::is_directory(path, absent) ? path / "config.json" : path;
    const StoredJson config = read_json_object(file);
    // A configuration under another name is not the one that a checkpoint in its folder would be loaded with.
    const std::filesystem::path folder =
        file.filename() == "config.json" ? std::filesystem::absolute(file).lexically_normal().parent_path() : "";
    return {folder.empty() ? file.stem() : folder.filename(),
            naming_the_file(file, [&] { return parse_model_config(config); }), dtype_in_config(config),
            read_description(folder, config, file), naming_the_file(file, [&] { return swiglu_limit_in(config); })};
}

Inventory inventory_of(const ModelSource& model, const Parallelism& parallel, const Platform& platform,
                       const std::optional<Scheme>& chosen, Count speculative_tokens) {
    const ModelConfig& config = model.config;
    require_divisible_heads(config, parallel);
    SchemeChooser chooser(model, platform, chosen);
    chooser.check_checkpoint();
    Inventory inventory{.schemes_from = chooser.origin()};
    double float_values =
        (config.tied_embeddings ? 1.0 : 2.0) * ceil_div(config.vocabulary, parallel.tp) * config.hidden;
    const auto add = [&](const LayerRuns& layer) {
        float_values += values_on_rank(float_tensors_of(config, layer.layer), parallel.tp);
        add_projections(inventory, config, layer, projections_in(config, layer, parallel, platform.soc, chooser));
    };
    for (Count number = 0; number < std::ssize(config.layers); ++number)
        add({fmt::format("{}layers.{}.", chooser.prefix(), number), config.layers[number], 1, number == 0});
    // The drafts take turns. Each begins without a residual, as the first layer does.
    const std::vector<DraftLayer> drafts = draft_layers_of(config, chooser.prefix());
    for (Count number = 0; speculative_tokens > 0 && number < std::ssize(drafts); ++number) {
        const Count runs = (speculative_tokens - number + std::ssize(drafts) - 1) / std::ssize(drafts);
        add({drafts[number].prefix, drafts[number].layer, runs, true, true});
        float_values += values_on_rank(drafts[number].joining, parallel.tp);
    }
    inventory.weight_bytes += float_weight_bytes * float_values;
    std::ranges::stable_sort(inventory.projections, {}, [](const LayeredProjection& each) {
        return std::pair(each.is_draft, each.served.projection.place);
    });
    inventory.complete = chooser.complete;
    inventory.warnings.assign(chooser.warnings.begin(), chooser.warnings.end());
    // An fp8 configuration describes the published weights, from which a W8A8 checkpoint is made.
    if (const std::string& method = model.description.other_method; !method.empty() && method != "fp8")
        inventory.warnings.push_back(
            fmt::format("the quant_method {} is not modelled; the model is timed as W8A8", method));
    return inventory;
}

}  // namespace cubesim
