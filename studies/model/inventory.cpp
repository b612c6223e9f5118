#include "studies/model/inventory.hpp"

#include <algorithm>
#include <set>

#include "base/files/mapped_file.hpp"
#include "kernels/quant_matmul/operator.hpp"
#include "studies/checkpoint/layer_name.hpp"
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

    Scheme scheme_of(const FusedLinears& fused, Count layer) {
        if (!chosen_ && is_described()) return described(fused, layer);
        if (fused.place == Place::routed_experts) return scheme_named("W8A8_DYNAMIC");
        if (fused.parts.front().usually_float || (!chosen_ && fused.name == model_.config.float_in_recipes)) return {};
        const bool is_static = !takes_token_scales_ || (model_.config.experts && fused.place == Place::attention);
        return chosen_.value_or(scheme_named(is_static ? "W8A8" : "W8A8_DYNAMIC"));
    }

    std::string origin() const {
        if (chosen_)
            return fmt::format("{} as chosen{}", chosen_->name,
                               model_.config.experts ? ", but routed experts are always dynamic" : "");
        if (is_described()) return fmt::format("the checkpoint's ({})", name_of(model_.description.format));
        const char* assumed = !takes_token_scales_    ? "static, since this chip takes no scale for each token"
                              : model_.config.experts ? "static attention and dynamic MLPs"
                                                      : "dynamic everywhere";
        const std::string_view left_float = model_.config.float_in_recipes;
        return fmt::format("assumed, as there is no W8A8 checkpoint: {}{}", assumed,
                           left_float.empty() ? "" : fmt::format(", but {} is float, as published", left_float));
    }

    /// Throws InputError if the checkpoint does not load on this chip.
    void check_checkpoint() {
        if (chosen_) return;
        if (const std::string_view refusal = refusal_of_format(model_.description.format, soc_); !refusal.empty())
            throw InputError("{}", refusal);
        const std::optional<Scheme> head = model_.description.scheme_of(head_name(prefix_), false);
        if (head && head->kind != Scheme::Kind::floating && !model_.config.tied_embeddings)
            leave_out(fmt::format("lm_head is {}, but is not timed", head->name));
    }

    std::set<std::string> warnings;
    bool complete = true;

private:
    bool is_described() const { return model_.description.format != CheckpointFormat::undescribed; }

    void leave_out(std::string warning) {
        warnings.insert(std::move(warning));
        complete = false;
    }

    Scheme described(const FusedLinears& fused, Count layer) {
        std::optional<Scheme> first;
        for (const Linear& part : fused.parts) {
            const std::optional<Scheme> scheme =
                model_.description.scheme_of(layer_name_text({prefix_, layer, {}, part.name}));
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
        const std::string refusal =
            refusal_of_scheme(*first, fused.parts.front().name, model_.description.format, soc_);
        if (!refusal.empty()) throw InputError("{}", refusal);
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

/// A quantized weight comes with about 8 bytes of scales and bias for each output.
double bytes_on_rank(const Projection& projection, const Scheme& scheme) {
    constexpr double bytes_per_channel = 8;
    const double channel =
        scheme.weight_bits / 8.0 * projection.k + (scheme.kind == Scheme::Kind::floating ? 0 : bytes_per_channel);
    return channel * projection.n * std::max<Count>(projection.groups, 1);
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
            read_description(folder, config, file)};
}

Inventory inventory_of(const ModelSource& model, const Parallelism& parallel, const Platform& platform,
                       const std::optional<Scheme>& chosen) {
    const ModelConfig& config = model.config;
    require_divisible_heads(config, parallel);
    SchemeChooser chooser(model, platform, chosen);
    chooser.check_checkpoint();
    Inventory inventory{.schemes_from = chooser.origin(),
                        .weight_bytes = float_weight_bytes * float_weights_on_rank(config, parallel.tp)};
    std::vector<LayeredProjection>& projections = inventory.projections;
    for (Count layer = 0; layer < std::ssize(config.layers); ++layer) {
        for (const FusedLinears& fused : fuse_linears(linears_of(config, config.layers[layer]))) {
            const Projection projection =
                projection_on_rank(fused, parallel, config.grouped_query ? config.grouped_query->kv_heads : 0,
                                   config.experts ? config.experts->count : 0);
            const Scheme scheme = chooser.scheme_of(fused, layer);
            auto same = std::ranges::find_if(projections, [&](const LayeredProjection& known) {
                return known.projection == projection && known.scheme == scheme;
            });
            if (same == projections.end()) same = projections.insert(same, {projection, scheme});
            ++same->layers;
            inventory.weight_bytes += bytes_on_rank(projection, scheme);
        }
    }
    std::ranges::stable_sort(projections, {}, [](const LayeredProjection& each) { return each.projection.place; });
    inventory.complete = chooser.complete;
    inventory.warnings.assign(chooser.warnings.begin(), chooser.warnings.end());
    // An fp8 configuration describes the published weights, from which a W8A8 checkpoint is made.
    if (const std::string& method = model.description.other_method; !method.empty() && method != "fp8")
        inventory.warnings.push_back(
            fmt::format("the quant_method {} is not modelled; the model is timed as W8A8", method));
    return inventory;
}

}  // namespace cubesim
