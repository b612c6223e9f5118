// What a checkpoint says about its own quantization. The weights are not needed for it.
#pragma once

#include <map>
#include <optional>

#include "studies/checkpoint/compressed_tensors.hpp"

namespace cubesim {

enum class CheckpointFormat : std::uint8_t { undescribed, msmodelslim, compressed_tensors };

std::string_view name_of(CheckpointFormat format);

/// The only name under which vllm-ascend looks for msmodelslim's description.
constexpr std::string_view description_file_name = "quant_model_description.json";

constexpr std::string_view norm_bias_ending = "norm.bias";

struct CheckpointDescription {
    CheckpointFormat format = CheckpointFormat::undescribed;
    std::filesystem::path file;
    std::map<std::string, std::string, std::less<>> entries;  ///< msmodelslim's scheme for each tensor
    std::optional<CompressedTensorsRules> rules;
    std::string other_method;                ///< a `quant_method` that is not modelled, such as gptq or fp8
    std::vector<std::string> other_schemes;  ///< of the KV cache or of attention, as "kv_cache_type C8"
    std::string older_layout;  ///< how W4A8 layers differ from version 1.0.0 with a scale for each channel, if they do

    /// Nothing if the description leaves the layer out. An embedding or a router is not `is_linear`.
    std::optional<Scheme> scheme_of(std::string_view layer, bool is_linear = true) const;

    /// Whether msmodelslim's description names the bias of any norm. vllm-ascend then gives every RMSNorm one.
    bool has_norm_bias() const;

    /// Whether it gives any tensor a scheme of int4 activations. vllm-ascend then fuses no norm.
    bool has_w4a4() const;

    /// What comes before "layers.0", if a name in the description shows it.
    std::optional<std::string> decoder_prefix() const;
};

/// From msmodelslim's file in `folder`, which may be empty, or else from the configuration that was read from
/// `config_file`. Throws InputError.
CheckpointDescription read_description(const std::filesystem::path& folder, const StoredJson& config,
                                       const std::filesystem::path& config_file);

/// The files in a folder whose names begin and end so, in the order of their names. Throws InputError.
std::vector<std::filesystem::path> files_named(const std::filesystem::path& folder, std::string_view start,
                                               std::string_view end);

/// The one with the shortest name, since a backup's name adds to its original's. Empty if there is none.
std::filesystem::path plainest(const std::vector<std::filesystem::path>& files);

}  // namespace cubesim
