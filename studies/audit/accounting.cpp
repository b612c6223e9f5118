// Every tensor that config.json calls for must be there, and every tensor that is there must have a use.
#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "base/files/mapped_file.hpp"
#include "base/interrupt.hpp"
#include "studies/audit/checks.hpp"
#include "studies/model/float_tensors.hpp"

namespace cubesim {
namespace {

/// The uses that the end of a name shows, in any family.
constexpr auto uses_by_ending = std::to_array<std::pair<std::string_view, StoredUse>>({
    {"rotary_emb.inv_freq", StoredUse::skipped},
    {"rotary_emb.cos_cached", StoredUse::skipped},
    {"rotary_emb.sin_cached", StoredUse::skipped},
    {"rotary_pos_emb.inv_freq", StoredUse::skipped},
    {".q_scale", StoredUse::kv_cache},
    {".k_scale", StoredUse::kv_cache},
    {".v_scale", StoredUse::kv_cache},
    {".kv_scale", StoredUse::kv_cache},
    {".q_zero_point", StoredUse::kv_cache},
    {".k_zero_point", StoredUse::kv_cache},
    {".v_zero_point", StoredUse::kv_cache},
    {".kv_cache_scale", StoredUse::kv_cache},
    {".kv_cache_offset", StoredUse::kv_cache},
    {".fa_q.scale", StoredUse::kv_cache},
    {".fa_k.scale", StoredUse::kv_cache},
    {".fa_v.scale", StoredUse::kv_cache},
    {".fa_q.offset", StoredUse::kv_cache},
    {".fa_k.offset", StoredUse::kv_cache},
    {".fa_v.offset", StoredUse::kv_cache},
    {".indexer.q_rot", StoredUse::kv_cache},
    {".indexer.k_rot", StoredUse::kv_cache},
});

/// DeepSeek-V4's loader also takes the usual names.
Spelling spelling_of(const AuditSubject& subject, const std::string& prefix) {
    if (!subject.model) return Spelling::usual;
    const bool has_usual_names = !subject.weights.starting_with(prefix + "layers.0.self_attn.").empty();
    return subject.model->spelling == Spelling::deepseek_v4 && has_usual_names ? Spelling::usual
                                                                               : subject.model->spelling;
}

std::optional<StoredUse> use_shown_by_name(const AuditSubject& subject, std::string_view name) {
    if (subject.drafts.hold(name)) return StoredUse::speculative;
    for (const auto& [ending, use] : uses_by_ending) {
        if (name.ends_with(ending)) return use;
    }
    if (subject.multimodal && is_in_encoder(name)) return StoredUse::encoder;
    return std::nullopt;
}

class TensorAccounts {
public:
    TensorAccounts(const AuditSubject& subject, AuditFindings& findings)
        : subject_(subject),
          weights_(subject.weights),
          findings_(findings),
          prefix_(weights_.decoder_prefix()),
          spelling_(spelling_of(subject, prefix_)),
          loads_norm_biases_(subject.description.has_norm_bias()) {}

    std::vector<StoredUse> run() {
        for (const StoredTensor& tensor : weights_.tensors) uses_.push_back(use_shown_by_name(subject_, tensor.name));
        const bool is_known = subject_.model && subject_.description.other_method.empty();
        if (is_known) {
            expect_model(*subject_.model);
            check_encoder();
        } else {
            for (const StoredLinear& linear : subject_.linears) claim_companions(std::string(linear.name));
        }
        std::vector<StoredUse> uses;
        uses.reserve(uses_.size());
        for (const StoredTensor& tensor : weights_.tensors) {
            const std::optional<StoredUse> use = use_of(tensor);
            if (use == StoredUse::kv_cache && subject_.description.other_schemes.empty())
                findings_.warn("unused", tensor.name, "it is for a quantized KV cache, which nothing turns on");
            uses.push_back(use ? *use : is_known ? use_of_stray(tensor) : use_in_unknown_family(tensor));
        }
        return uses;
    }

private:
    std::optional<StoredUse>& use_of(const StoredTensor& tensor) { return uses_[&tensor - weights_.tensors.data()]; }

    /// The first use that is found for a tensor holds.
    void claim(std::span<const StoredTensor> tensors, StoredUse use) {
        for (const StoredTensor& tensor : tensors) use_of(tensor) = use_of(tensor).value_or(use);
    }

    /// Returns whether it is there.
    bool expect(const std::string& name, const Shape& shape, bool required, StoredUse use = StoredUse::loaded) {
        const StoredTensor* tensor = weights_.find(name);
        if (tensor == nullptr) {
            if (required) report_missing(name);
            return false;
        }
        claim(weights_.named(name), use);
        if (!shape.empty() && tensor->shape != shape)
            findings_.report(subject_.severity_for(name), "shape", name,
                             "its shape is {}, but config.json calls for {}", shape_text(tensor->shape),
                             shape_text(shape));
        return true;
    }

    void report_missing(const std::string& name) {
        const bool is_draft = subject_.drafts.hold(name);
        findings_.report(subject_.severity_for(name), "missing", name,
                         "it is missing, though config.json calls for it{}",
                         is_draft ? ", so the model does not run with speculative decoding (MTP)" : "");
    }

    /// check_tensors() judges the tensors beside a layer's weight. Returns the layer if it is among the linears.
    const StoredLinear* claim_companions(const std::string& layer) {
        const StoredLinear* linear = subject_.linear_named(layer);
        if (linear == nullptr) return nullptr;
        for (const StoredTensor& tensor : weights_.starting_with(layer + ".")) {
            const std::string_view suffix = std::string_view(tensor.name).substr(layer.size() + 1);
            if (linear->scheme.kind == Scheme::Kind::not_modelled) claim({&tensor, 1}, StoredUse::unchecked);
            if (is_quantization_parameter(suffix)) claim({&tensor, 1}, StoredUse::loaded);
        }
        return linear;
    }

    void expect_float(const std::string& prefix, const FloatTensor& expected, bool required) {
        const std::string name = prefix + spelled(expected.name, spelling_);
        const std::string layer(layer_and_suffix(name).first);
        const bool is_there = expect(name, expected.shape, required && expected.kind != FloatTensor::Kind::optional);
        if (expected.kind == FloatTensor::Kind::rms_norm && loads_norm_biases_)
            expect(layer + ".bias", expected.shape, false, StoredUse::norm_bias);
        if (claim_companions(layer) != nullptr || !is_there || expected.kind == FloatTensor::Kind::indices) return;
        if (const StoredTensor& tensor = *weights_.find(name); tensor.dtype && !is_float(*tensor.dtype))
            findings_.error("dtype", name, "it is {:.20}, but must be a float type", tensor.type);
    }

    /// Returns whether the layer is there.
    bool expect_linear(const std::string& layer, const Linear& expected) {
        const StoredLinear* stored = claim_companions(layer);
        const Scheme scheme =
            stored != nullptr ? stored->scheme : subject_.description.scheme_of(layer).value_or(Scheme{});
        if (const auto tensors = weights_.starting_with(layer + ".");
            scheme.kind == Scheme::Kind::not_modelled && !tensors.empty()) {
            claim(tensors, StoredUse::unchecked);  // its weight may be packed, under another name
            return true;
        }
        // msmodelslim has a static layer's bias in its quant_bias.
        const bool has_quant_bias = weights_.find(layer + ".quant_bias") != nullptr;
        if (has_quant_bias && scheme.kind == Scheme::Kind::w8a8) {
            claim(weights_.named(layer + ".bias"), StoredUse::skipped);
        } else if (expected.has_bias) {
            expect(layer + ".bias", scheme.is_quantized() ? Shape{} : Shape{expected.n}, true);
        }
        const Elements rows = scheme.packs_rows ? expected.n / 2 : expected.n;
        return expect(layer + ".weight", {rows, expected.k}, !(is_excerpt_ && expected.usually_float));
    }

    /// Float experts can be stacked in two tensors for all, whose matrices some families store transposed.
    void expect_stacked_experts(const std::string& stem, const ModelConfig& model) {
        const Experts& experts = *model.experts;
        const std::array<Linear, 2> stacks{
            {{"gate_up_proj", model.hidden, 2 * experts.width}, {"down_proj", experts.width, model.hidden}}};
        for (const Linear& stack : stacks) {
            std::string name = stem + stack.name;
            if (weights_.find(name + ".weight") != nullptr) name += ".weight";
            const StoredTensor* tensor = weights_.find(name);
            const auto tensors = weights_.starting_with(stem + stack.name);
            if (!tensors.empty() && (tensor == nullptr || !tensor->dtype || !is_float(*tensor->dtype))) {
                findings_.warn("not_modelled", name,
                               "quantized experts that are stacked in one tensor are not checked");
                claim(tensors, StoredUse::unchecked);
                continue;
            }
            const Shape transposed{experts.count, stack.k, stack.n};
            const bool is_transposed = tensor != nullptr && tensor->shape == transposed;
            expect(name, is_transposed ? transposed : Shape{experts.count, stack.n, stack.k}, true);
        }
        if (const auto scheme = subject_.description.scheme_of(stem + "0.gate_proj");
            scheme && scheme->is_quantized() && weights_.find(stem + "0.gate_proj.weight") == nullptr) {
            findings_.warn("not_checked", stem + "gate_up_proj",
                           "the experts are described as {}, which vllm-ascend reads from a tensor for each expert",
                           scheme->name);
        }
    }

    void expect_layer(const std::string& prefix, const ModelConfig& model, const ModelConfig::Layer& layer) {
        constexpr Count max_absent_experts = 16;  // that are reported for a layer, however many config.json claims
        constexpr std::string_view routed = "mlp.experts.";
        check_interrupt();
        for (const FloatTensor& tensor : float_tensors_of(model, layer)) expect_float(prefix, tensor, !is_excerpt_);
        const std::string stem = prefix + std::string(routed);
        const bool is_stacked = layer.experts && !(weights_.starting_with(stem + "gate_up_proj").empty() &&
                                                   weights_.starting_with(stem + "down_proj").empty());
        if (is_stacked) expect_stacked_experts(stem, model);
        for (const Linear& linear : linears_of(model, layer)) {
            if (!linear.name.starts_with(routed)) {
                expect_linear(prefix + spelled(linear.name, spelling_), linear);
            } else if (!is_stacked) {
                for (Count expert = 0, absent = 0; expert < model.experts->count; ++expert) {
                    const std::string name = prefix + spelled(linear.name, spelling_, expert);
                    if (absent == max_absent_experts) {
                        claim(weights_.starting_with(name + "."), StoredUse::unchecked);
                    } else if (!expect_linear(name, linear)) {
                        ++absent;
                    }
                }
            }
        }
        if (!model.indexer || layer.indexer || model.compressed) return;
        for (const StoredTensor& tensor : weights_.starting_with(prefix + "self_attn.indexer.")) {
            findings_.warn("unused", tensor.name, "indexer_types says that this layer shares an earlier one's indexer");
            claim({&tensor, 1}, StoredUse::skipped);
        }
    }

    /// Whether the two begin with the same bytes.
    bool begin_alike(const StoredTensor& one, const StoredTensor& other) const {
        const auto beginning = [&](const StoredTensor& tensor) {
            return map_file_range(weights_.files[tensor.file], tensor.offset, std::min(tensor.size, mib));
        };
        return one.size == 0 || other.size == 0 || std::ranges::equal(beginning(one).bytes, beginning(other).bytes);
    }

    void expect_embeddings(const ModelConfig& model) {
        const Shape shape = model.vocabulary > 0 ? Shape{model.vocabulary, model.hidden} : Shape{};
        expect_float(prefix_, {"embed_tokens.weight", shape}, true);
        const std::string head = head_name(prefix_, spelling_);
        if (!model.tied_embeddings) {
            // A decoder that was saved alone, without a prefix, is one for embeddings.
            expect_float(head, {".weight", shape},
                         model.generates && (!prefix_.empty() || spelling_ != Spelling::usual));
            return;
        }
        claim(weights_.starting_with(head + "."), StoredUse::skipped);
        const StoredTensor* own = weights_.find(head + ".weight");
        const StoredTensor* embedding = weights_.find(prefix_ + spelled("embed_tokens.weight", spelling_));
        if (own != nullptr && embedding != nullptr && !begin_alike(*own, *embedding))
            findings_.warn("unused", own->name,
                           "it differs from the embedding, which is used in its place as tie_word_embeddings is on");
    }

    void expect_model(const ModelConfig& model) {
        is_excerpt_ = std::ranges::none_of(weights_.tensors, [](const StoredTensor& tensor) {
            return tensor.name.find("norm.") != std::string::npos;
        });
        if (is_excerpt_) {
            findings_.warn("not_checked", "*.safetensors",
                           "there is no norm at all, so this is taken as an excerpt of a checkpoint, which cannot be "
                           "served: only its embeddings and projections are required");
        }
        expect_embeddings(model);
        for (const FloatTensor& tensor : final_tensors_of(model)) expect_float(prefix_, tensor, !is_excerpt_);
        for (Count number = 0; const ModelConfig::Layer& layer : model.layers)
            expect_layer(fmt::format("{}layers.{}.", prefix_, number++), model, layer);
        for (const DraftLayer& draft : draft_layers_of(model, prefix_)) {
            if (weights_.starting_with(draft.prefix).empty()) {
                findings_.warn("missing", draft.prefix + "*",
                               "config.json declares this speculative (MTP) layer, but no file holds it, so the model "
                               "does not load with MTP turned on");
                continue;
            }
            expect_layer(draft.prefix, model, draft.layer);
            for (const FloatTensor& tensor : draft.joining) expect_float("", tensor, !is_excerpt_);
        }
    }

    /// An encoder's sizes are not derived from config.json, but its blocks must all have the same weights.
    void check_encoder() {
        std::map<std::string, std::pair<std::set<Count>, std::set<std::string>>> stacks;
        for (const StoredTensor& tensor : weights_.tensors) {
            const LayerName name = parse_block_name(tensor.name);
            if (!name.number || !name.local.ends_with(".weight")) continue;
            const std::size_t dot = name.local.find('.');
            auto& [numbers, names] = stacks[std::string(name.prefix) + name.local.substr(0, dot)];
            numbers.insert(*name.number);
            names.insert(name.local.substr(dot + 1));
        }
        for (const auto& [prefix, stack] : stacks) {
            const auto& [numbers, names] = stack;
            if (numbers.size() * names.size() > 2 * weights_.tensors.size()) continue;  // these blocks are not alike
            for (const Count number : numbers) {
                for (const std::string& name : names) {
                    const std::string tensor = fmt::format("{}.{}.{}", prefix, number, name);
                    if (weights_.find(tensor) == nullptr)
                        findings_.error("missing", tensor, "it is missing, though the encoder's other blocks have it");
                }
            }
        }
        if (subject_.model->has_encoder && std::ranges::count(uses_, StoredUse::encoder) == 0)
            findings_.warn("missing", "vision_config", "no file holds the vision encoder, so only text can be served");
    }

    /// The loader skips a bias for which the model has no place.
    void report_dropped_bias(const StoredTensor& bias) {
        if (bias.dtype && bias.size > 0 && std::ranges::none_of(weights_.map(bias).floats(), std::identity())) return;
        const std::string layer(layer_and_suffix(bias.name).first);
        if (weights_.find(layer + ".quant_bias") != nullptr) {
            findings_.warn("unused", bias.name,
                           "config.json gives this layer no bias, so it is dropped where the layer runs as dynamic");
        } else {
            findings_.error("unused", bias.name, "it is not zero, but the loader drops it: {}",
                            bias.name.ends_with(norm_bias_ending)
                                ? "only a plain RMSNorm takes a bias, and only if msmodelslim's description lists one"
                                : "with this config.json, vLLM gives this layer no bias");
        }
    }

    StoredUse use_of_stray(const StoredTensor& tensor) {
        const ModelConfig& model = *subject_.model;
        const LayerName name = parse_layer_name(tensor.name);
        const bool is_in_decoder = name.number ? name.prefix == prefix_ : tensor.name.starts_with(prefix_);
        if (!name.number && (!model.generates || (model.multimodal && !is_in_decoder))) return StoredUse::unchecked;
        const auto [layer, suffix] = layer_and_suffix(tensor.name);
        const StoredTensor* weight = weights_.find(fmt::format("{}.weight", layer));
        if (name.number >= std::ssize(model.layers)) {
            findings_.error("shape", "config.json", "num_hidden_layers is {}, but the weights have more layers",
                            model.layers.size());
            findings_.error("unexpected", tensor.name, "config.json has only {} layers", model.layers.size());
        } else if (name.expert && model.experts && name.expert >= model.experts->count) {
            findings_.error("unexpected", tensor.name, "config.json has only {} experts", model.experts->count);
        } else if (suffix == "bias" && weight != nullptr && use_of(*weight)) {
            report_dropped_bias(tensor);
        } else if (model.skips_unknown_tensors && is_in_decoder) {
            findings_.warn("unused", tensor.name, "this {} model has no such tensor, so the loader skips it",
                           model.model_type);
        } else {
            findings_.error("unexpected", tensor.name, "this {} model has no such tensor, so loading stops at it",
                            model.model_type);
        }
        return StoredUse::skipped;
    }

    StoredUse use_in_unknown_family(const StoredTensor& tensor) const {
        return loads_norm_biases_ && tensor.name.ends_with(norm_bias_ending) ? StoredUse::norm_bias
                                                                             : StoredUse::unchecked;
    }

    const AuditSubject& subject_;
    const WeightFiles& weights_;
    AuditFindings& findings_;
    std::string prefix_;
    Spelling spelling_;
    bool loads_norm_biases_;
    bool is_excerpt_ = false;
    std::vector<std::optional<StoredUse>> uses_;  ///< of each of the files' tensors
};

}  // namespace

std::vector<StoredUse> account_for_tensors(const AuditSubject& subject, AuditFindings& findings) {
    return TensorAccounts(subject, findings).run();
}

}  // namespace cubesim
