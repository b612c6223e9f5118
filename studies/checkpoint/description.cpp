#include "studies/checkpoint/description.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/files/mapped_file.hpp"
#include "studies/checkpoint/layer_name.hpp"

namespace cubesim {
namespace {

std::string older_layout_in(const StoredJson& description) {
    if (member_of(description, "version") != "1.0.0") return "from before version 1.0.0";
    const StoredJson& group_size = member_of(description, "group_size");
    if (group_size == 0) return "";
    if (group_size.is_null()) return "with no group_size, which means groups of 256";
    if (!group_size.is_number()) return "with a group_size that is no number";
    return fmt::format("with a scale for each group of {}", group_size.dump());
}

CheckpointDescription msmodelslim_description(const std::filesystem::path& file) {
    constexpr std::array<std::string_view, 4> cache_keys{"kv_cache_type", "kv_quant_type", "fa_quant_type",
                                                         "indexer_quant_type"};
    CheckpointDescription description{CheckpointFormat::msmodelslim, file};
    const StoredJson stored = read_json_object(file);
    description.older_layout = older_layout_in(stored);
    for (const auto& [key, value] : stored.items()) {
        if (!value.is_string()) continue;
        const auto& scheme = value.get_ref<const std::string&>();
        // A tensor's name has a dot, but for DeepSeek-V4's hc_head_*. The only other keys with one give an attention
        // layer's scheme.
        if ((key.find('.') != std::string::npos && !key.ends_with(".quant_type")) || key.starts_with("hc_head_"))
            description.entries.emplace_hint(description.entries.end(), key, scheme);
        if (std::ranges::count(cache_keys, key) > 0 && !scheme.empty())
            description.other_schemes.push_back(fmt::format("{} {:.60}", key, scheme));
    }
    return description;
}

}  // namespace

std::string_view name_of(CheckpointFormat format) {
    constexpr std::array<std::string_view, 3> names{"undescribed", "msmodelslim", "compressed-tensors"};
    return names.at(static_cast<std::size_t>(format));
}

std::optional<Scheme> CheckpointDescription::scheme_of(std::string_view layer, bool is_linear) const {
    if (rules) return rules->scheme_of(layer, is_linear);
    const auto entry = entries.find(fmt::format("{}.weight", layer));
    if (entry == entries.end()) return std::nullopt;
    const Scheme scheme = scheme_named(entry->second);
    return scheme.kind == Scheme::Kind::w4a8_dynamic && !older_layout.empty() ? older_w4a8(older_layout) : scheme;
}

bool CheckpointDescription::has_norm_bias() const {
    return std::ranges::any_of(entries, [](const auto& entry) { return entry.first.ends_with(norm_bias_ending); });
}

bool CheckpointDescription::has_w4a4() const {
    return std::ranges::any_of(entries, [](const auto& entry) { return entry.second.starts_with("W4A4_"); });
}

std::optional<std::string> CheckpointDescription::decoder_prefix() const {
    std::vector<std::string_view> names = rules ? rules->named_layers() : std::vector<std::string_view>{};
    for (const auto& [tensor, scheme] : entries) names.emplace_back(tensor);
    for (const std::string_view name : names) {
        if (const LayerName parsed = parse_layer_name(name); parsed.number) return std::string(parsed.prefix);
    }
    return std::nullopt;
}

CheckpointDescription read_description(const std::filesystem::path& folder, const StoredJson& config,
                                       const std::filesystem::path& config_file) {
    if (std::error_code absent; !folder.empty() && std::filesystem::exists(folder / description_file_name, absent))
        return msmodelslim_description(folder / description_file_name);

    const bool is_nested = !config.contains("quantization_config");
    const StoredJson& quantization =
        member_of(is_nested ? member_of(config, "text_config") : config, "quantization_config");
    const std::string method = text_member(quantization, "quant_method");
    if (method != "compressed-tensors") {
        // An export for MindIE has a name such as quant_model_description_w8a8.json.
        const std::filesystem::path misnamed = plainest(files_named(folder, "quant_model_description", ".json"));
        if (!misnamed.empty()) return msmodelslim_description(misnamed);
        return {.other_method = fmt::format("{:.60}", method)};
    }
    CheckpointDescription description{CheckpointFormat::compressed_tensors, config_file};
    description.rules = naming_the_file(config_file, [&] { return CompressedTensorsRules(quantization); });
    if (!member_of(quantization, "kv_cache_scheme").is_null())
        description.other_schemes.emplace_back("kv_cache_scheme");
    return description;
}

std::vector<std::filesystem::path> files_named(const std::filesystem::path& folder, std::string_view start,
                                               std::string_view end) {
    std::vector<std::filesystem::path> files;
    if (folder.empty()) return files;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        const std::string name = entry.path().filename();
        // macOS leaves a ._NAME beside each file that it copies.
        if (name.starts_with(start) && name.ends_with(end) && !name.starts_with('.')) files.push_back(entry.path());
    }
    if (error) throw InputError("{}: {}", folder.string(), error.message());
    std::ranges::sort(files);
    return files;
}

std::filesystem::path plainest(const std::vector<std::filesystem::path>& files) {
    const auto length = [](const std::filesystem::path& file) { return file.native().size(); };
    return files.empty() ? std::filesystem::path() : std::ranges::min(files, {}, length);
}

}  // namespace cubesim
