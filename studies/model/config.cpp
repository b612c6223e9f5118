#include "studies/model/config.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "studies/checkpoint/layer_name.hpp"

namespace cubesim {
namespace {

constexpr Count max_decoder_layers = 1024;
constexpr Count max_routed_experts = 4096;
constexpr Elements largest_config_size = 1 << 24;
constexpr double usual_norm_epsilon = 1e-6;

enum class AttentionKind : std::uint8_t { grouped_query, latent, hybrid, compressed };

/// Which of attention's projections have a bias.
enum class BiasRule : std::uint8_t { qkv_if_stated, all_if_stated, always_qkv };

/// What a family has whatever its config.json says.
enum FamilyTrait : std::uint8_t {
    with_head_norms = 1 << 0,
    with_router_bias = 1 << 1,
    with_fused_in_proj = 1 << 2,
    with_lenient_loader = 1 << 3,  ///< see ModelConfig::skips_unknown_tensors
    with_outer_tying = 1 << 4,     ///< Transformers writes a tie_word_embeddings into text_config, and ignores it
    with_layer_norms = 1 << 5,
    with_sliding_window = 1 << 6,  ///< if it is stated; Qwen also needs use_sliding_window
};

struct ModelFamily {
    std::string_view model_type;
    AttentionKind attention = AttentionKind::grouped_query;
    BiasRule bias = BiasRule::qkv_if_stated;
    unsigned traits = 0;
    std::string_view float_in_recipes;
    Spelling spelling = Spelling::usual;

    bool has(FamilyTrait trait) const { return (traits & trait) != 0; }
};

constexpr unsigned qwen3_traits = with_head_norms | with_lenient_loader;

/// A family is listed only if its tensors are known; the keys then say whether it has experts.
constexpr auto model_families = [] {
    using enum AttentionKind;
    using enum BiasRule;
    return std::to_array<ModelFamily>({
        {"llama", grouped_query, all_if_stated},
        {"mistral", grouped_query, all_if_stated, with_sliding_window},
        {"qwen2", grouped_query, always_qkv, with_lenient_loader},
        {"qwen2_moe", grouped_query, always_qkv},
        {"qwen2_vl", grouped_query, always_qkv, with_lenient_loader},
        {"qwen2_5_vl", grouped_query, always_qkv, with_lenient_loader},
        {"qwen3", grouped_query, qkv_if_stated, qwen3_traits},
        {"qwen3_moe", grouped_query, qkv_if_stated, qwen3_traits},
        {"qwen3_vl", grouped_query, qkv_if_stated, qwen3_traits},
        {"qwen3_vl_moe", grouped_query, qkv_if_stated, qwen3_traits | with_outer_tying},
        {"qwen3_next", hybrid, qkv_if_stated, qwen3_traits | with_fused_in_proj},
        {"qwen3_5", hybrid, qkv_if_stated, qwen3_traits, "out_proj"},
        {"qwen3_5_moe", hybrid, qkv_if_stated, qwen3_traits, "out_proj"},
        {"glm4_moe", grouped_query, qkv_if_stated, with_router_bias},
        {"glm_moe_dsa", latent},
        {"deepseek_v2", latent},
        {"deepseek_v3", latent},
        {"deepseek_v32", latent},
        {"deepseek_v4", compressed, qkv_if_stated, with_router_bias, "wo_b", Spelling::deepseek_v4},
        {"kimi_k2", latent},
        {"minimax_m2", grouped_query, qkv_if_stated, with_layer_norms, "", Spelling::minimax},
    });
}();

const ModelFamily& family_of(std::string_view model_type) {
    constexpr std::string_view text_part = "_text";
    if (model_type.empty()) throw InputError("it has no model_type, so it is not a model's config.json");
    if (model_type.ends_with(text_part)) model_type.remove_suffix(text_part.size());
    const auto* family = std::ranges::find(model_families, model_type, &ModelFamily::model_type);
    if (family != model_families.end()) return *family;
    throw InputError("the model_type '{:.60}' is not modelled; these are: {}", model_type,
                     fmt::join(model_families | std::views::transform(&ModelFamily::model_type), ", "));
}

/// The decoder's keys. One that is null counts as absent.
class ConfigKeys {
public:
    explicit ConfigKeys(const StoredJson& keys) : keys_(keys) {}

    const StoredJson& operator[](const std::string& key) const { return member_of(keys_, key); }
    bool is_on(const std::string& key) const { return (*this)[key] == true; }

    /// 0 if it is absent.
    Elements optional_size(const std::string& key, Elements maximum = largest_config_size) const {
        const StoredJson& value = (*this)[key];
        if (value.is_null()) return 0;
        const double size = value.is_number() ? value.get<double>() : -1;
        if (size < 0 || size > static_cast<double>(maximum) || size != std::floor(size))
            throw InputError("{} must be a whole number, and at most {}", key, maximum);
        return static_cast<Elements>(size);
    }
    Elements size_or(const std::string& key, Elements otherwise) const {
        return optional_size(key) > 0 ? optional_size(key) : otherwise;
    }
    Elements size(const std::string& key, Elements maximum = largest_config_size) const {
        if (optional_size(key, maximum) == 0) throw InputError("{} is missing or 0", key);
        return optional_size(key, maximum);
    }
    double number_or(const std::string& key, double otherwise) const {
        const StoredJson& value = (*this)[key];
        if (value.is_null()) return otherwise;
        if (!value.is_number() || value < 0) throw InputError("{} must be a number, and not negative", key);
        return value.get<double>();
    }
    /// Of a list with an entry for each layer. Null if there is none.
    const StoredJson& of_layer(const std::string& key, Count layer) const {
        static const StoredJson none;
        const StoredJson& list = (*this)[key];
        return list.is_array() && std::cmp_less(layer, list.size()) ? list[layer] : none;
    }
    /// So that no width can overflow, there are far fewer heads than elements.
    Count heads(const std::string& key) const { return size(key, max_heads); }

private:
    static constexpr Count max_heads = 4096;
    const StoredJson& keys_;
};

GroupedQueryAttention grouped_query_of(const ConfigKeys& keys, const ModelFamily& family, const ModelConfig& model) {
    if (keys.optional_size("head_dim") == 0 && model.hidden % model.heads != 0)
        throw InputError("there is no head_dim, and {} heads do not divide a hidden_size of {}", model.heads,
                         model.hidden);
    const bool stated_bias = keys.is_on("attention_bias") || keys.is_on("bias");
    return {.kv_heads = keys.size_or("num_key_value_heads", model.heads),
            .head_dim = keys.size_or("head_dim", model.hidden / model.heads),
            .output_gate = family.attention == AttentionKind::hybrid && keys["attn_output_gate"] != false,
            .qkv_bias = stated_bias || keys.is_on("qkv_bias") || family.bias == BiasRule::always_qkv,
            .output_bias = stated_bias && family.bias == BiasRule::all_if_stated,
            .head_norms = family.has(with_head_norms) || keys.is_on("use_qk_norm") || keys.is_on("qk_norm"),
            .layer_norms = family.has(with_layer_norms)};
}

std::optional<Indexer> indexer_of(const ConfigKeys& keys) {
    if (keys.optional_size("index_n_heads") == 0) return std::nullopt;
    return Indexer{keys.heads("index_n_heads"), keys.size("index_head_dim")};
}

LatentAttention latent_attention_of(const ConfigKeys& keys, bool has_indexer) {
    return {.query_rank = has_indexer ? keys.size("q_lora_rank") : keys.optional_size("q_lora_rank"),
            .kv_rank = keys.size("kv_lora_rank"),
            .nope_dim = keys.size("qk_nope_head_dim"),
            .rope_dim = keys.size("qk_rope_head_dim"),
            .value_dim = keys.size("v_head_dim")};
}

CompressedAttention compressed_attention_of(const ConfigKeys& keys) {
    return {.query_rank = keys.size("q_lora_rank"),
            .head_dim = keys.size("head_dim"),
            .output_groups = keys.heads("o_groups"),
            .output_rank = keys.size("o_lora_rank"),
            .streams = keys.heads("hc_mult")};
}

LinearAttention linear_attention_of(const ConfigKeys& keys, const ModelFamily& family) {
    constexpr Elements usual_kernel_size = 4;
    const Count key_heads = keys.heads("linear_num_key_heads");
    const Count value_heads = keys.heads("linear_num_value_heads");
    return {key_heads,
            value_heads,
            key_heads * keys.size("linear_key_head_dim"),
            value_heads * keys.size("linear_value_head_dim"),
            keys.size_or("linear_conv_kernel_dim", usual_kernel_size),
            family.has(with_fused_in_proj),
            keys["mamba_ssm_dtype"] == "float32" ? DType::float32 : DType::bfloat16};
}

std::optional<Experts> experts_of(const ConfigKeys& keys, const ModelFamily& family) {
    Count count = 0;
    for (const char* key : {"num_local_experts", "num_experts", "n_routed_experts"})
        count = std::max(count, keys.optional_size(key, max_routed_experts));
    if (count == 0) return std::nullopt;
    const Elements width =
        keys.size(family.spelling == Spelling::minimax ? "intermediate_size" : "moe_intermediate_size");
    const Elements qwen_shared_width = keys.optional_size("shared_expert_intermediate_size");
    return Experts{
        count,
        keys.size("num_experts_per_tok", count),
        width,
        qwen_shared_width > 0 ? qwen_shared_width : keys.optional_size("n_shared_experts", max_routed_experts) * width,
        qwen_shared_width > 0 ? "shared_expert" : "shared_experts",
        qwen_shared_width > 0,
        family.has(with_router_bias) || keys.is_on("use_routing_bias") || keys["topk_method"] == "noaux_tc"};
}

bool has_linear_attention(const ConfigKeys& keys, Count layer) {
    constexpr Count usual_interval = 4;
    const StoredJson& types = keys["layer_types"];
    if (!types.is_array()) return (layer + 1) % keys.size_or("full_attention_interval", usual_interval) != 0;
    if (std::cmp_less_equal(types.size(), layer))
        throw InputError("layer_types has fewer entries than there are layers");
    return types[layer] == "linear_attention";
}

/// DeepSeek and GLM use the first two keys, and Qwen the other two.
bool has_experts(const ConfigKeys& keys, Count layer) {
    const StoredJson& dense_layers = keys["mlp_only_layers"];
    return layer >= keys.optional_size("first_k_dense_replace") && layer % keys.size_or("moe_layer_freq", 1) == 0 &&
           (layer + 1) % keys.size_or("decoder_sparse_step", 1) == 0 &&
           std::find(dense_layers.begin(), dense_layers.end(), layer) == dense_layers.end();
}

bool shares_indexer(const ConfigKeys& keys, Count layer) {
    const StoredJson& type = keys.of_layer("indexer_types", layer);
    return type.is_string() && lower_case(type.get<std::string>()) == "shared";
}

Elements window_of(const ConfigKeys& keys, const ModelFamily& family, Count layer) {
    if (family.attention == AttentionKind::compressed) return keys.size("sliding_window");
    const StoredJson& type = keys.of_layer("layer_types", layer);
    const bool by_default = family.has(with_sliding_window) ||
                            (keys.is_on("use_sliding_window") && layer >= keys.optional_size("max_window_layers"));
    return (type.is_null() ? by_default : type == "sliding_attention") ? keys.optional_size("sliding_window") : 0;
}

/// DeepSeek lists the ratios. Transformers saves each layer's type instead.
Count compression_of(const ConfigKeys& keys, Count layer) {
    constexpr Count dense_ratio = 128;
    const StoredJson& ratio = keys.of_layer("compress_ratios", layer);
    const StoredJson& type = keys.of_layer("layer_types", layer);
    if (ratio == CompressedAttention::sparse_ratio || type == "compressed_sparse_attention")
        return CompressedAttention::sparse_ratio;
    if (ratio == dense_ratio || type == "heavily_compressed_attention") return dense_ratio;
    if (ratio.is_null() || ratio == 0 || ratio == 1) return 0;
    throw InputError("vllm-ascend takes only 0, 4 and 128 in compress_ratios");
}

ModelConfig::Layer layer_of(const ConfigKeys& keys, const ModelFamily& family, const ModelConfig& model, Count number) {
    ModelConfig::Layer layer{.linear_attention = model.linear && has_linear_attention(keys, number),
                             .experts = model.experts && has_experts(keys, number),
                             .indexer = model.indexer && !shares_indexer(keys, number),
                             .window = window_of(keys, family, number)};
    if (!model.compressed) return layer;
    layer.compression = compression_of(keys, number);
    layer.indexer = model.indexer && layer.compression == CompressedAttention::sparse_ratio;
    layer.hashed_routing =
        number < keys.optional_size("num_hash_layers") || keys.of_layer("mlp_layer_types", number) == "hash_moe";
    return layer;
}

bool generates_text(const StoredJson& config) {
    const StoredJson& classes = member_of(config, "architectures");
    if (!classes.is_array() || classes.empty() || !classes.front().is_string()) return true;
    const auto& name = classes.front().get_ref<const std::string&>();
    return name.ends_with("ForCausalLM") || name.ends_with("ForConditionalGeneration");
}

const StoredJson& decoder_in(const StoredJson& config) {
    return member_of(config, "text_config").is_object() ? member_of(config, "text_config") : config;
}

}  // namespace

bool DraftLayers::hold(std::string_view tensor) const {
    // msmodelslim's rotation of the hidden state is undone only for the draft.
    if (tensor.starts_with("mtp.") || tensor == "rot.weight") return true;
    if (appended + ignored == 0) return false;
    const std::optional<Count> number = parse_layer_name(tensor).number;
    return number && *number >= first && *number < first + appended + ignored;
}

DraftLayers drafts_in_config(const StoredJson& config) {
    const ConfigKeys keys(decoder_in(config));
    DraftLayers drafts{.first = keys.optional_size("num_hidden_layers", max_decoder_layers),
                       .appended = keys.optional_size("num_nextn_predict_layers", max_decoder_layers),
                       .apart = keys.optional_size("mtp_num_hidden_layers", max_decoder_layers),
                       .ignored = keys.optional_size("num_mtp_modules", max_decoder_layers)};
    if (keys["model_type"] == "deepseek_v4") drafts.apart = std::exchange(drafts.appended, 0);
    return drafts;
}

double swiglu_limit_in(const StoredJson& config) { return ConfigKeys(config).number_or("swiglu_limit", 0); }

bool is_multimodal(const StoredJson& config) {
    return member_of(config, "text_config").is_object() || config.contains("vision_config") ||
           text_member(config, "model_type").find("_vl") != std::string::npos;
}

ModelConfig parse_model_config(const StoredJson& config) {
    const StoredJson& decoder = decoder_in(config);
    const ConfigKeys keys(decoder);
    const ModelFamily& family = family_of(text_member(decoder.contains("model_type") ? decoder : config, "model_type"));

    ModelConfig model{.model_type = std::string(family.model_type),
                      .hidden = keys.size("hidden_size"),
                      .heads = keys.heads("num_attention_heads"),
                      .mlp_bias = keys.is_on("mlp_bias"),
                      .vocabulary = keys.optional_size("vocab_size"),
                      .tied_embeddings = ConfigKeys(config).is_on("tie_word_embeddings") ||
                                         (keys.is_on("tie_word_embeddings") && !family.has(with_outer_tying)),
                      .drafts = drafts_in_config(config),
                      .multimodal = is_multimodal(config),
                      .has_encoder = member_of(config, "vision_config").is_object(),
                      .generates = generates_text(config),
                      .spelling = family.spelling,
                      .norm_epsilon = keys.number_or("rms_norm_eps", usual_norm_epsilon),
                      // The hybrids have Gemma's RMSNorm.
                      .norms_take_bias = family.attention != AttentionKind::hybrid,
                      .skips_unknown_tensors = family.has(with_lenient_loader),
                      .float_in_recipes = family.float_in_recipes,
                      .experts = experts_of(keys, family)};
    if (family.attention == AttentionKind::latent) {
        model.indexer = indexer_of(keys);
        model.latent = latent_attention_of(keys, model.indexer.has_value());
    } else if (family.attention == AttentionKind::compressed) {
        model.indexer = indexer_of(keys);
        model.compressed = compressed_attention_of(keys);
    } else {
        model.grouped_query = grouped_query_of(keys, family, model);
    }
    if (family.attention == AttentionKind::hybrid) model.linear = linear_attention_of(keys, family);
    for (Count layer = 0; layer < keys.size("num_hidden_layers", max_decoder_layers); ++layer) {
        model.layers.push_back(layer_of(keys, family, model, layer));
        if (!model.layers.back().experts) model.intermediate = keys.size("intermediate_size");
    }
    return model;
}

std::optional<DType> dtype_in_config(const StoredJson& config) {
    for (const StoredJson* part : {&config, &member_of(config, "text_config")}) {
        for (const char* key : {"torch_dtype", "dtype"}) {
            const std::string name = text_member(*part, key);
            if (name == "float16" || name == "bfloat16") return parse_dtype(name);
        }
    }
    return std::nullopt;
}

}  // namespace cubesim
