#include "studies/checkpoint/weight_files.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/files/mapped_file.hpp"
#include "base/interrupt.hpp"
#include "studies/checkpoint/description.hpp"
#include "studies/checkpoint/layer_name.hpp"

namespace cubesim {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_tensor_name = 1000;

/// The name of each tensor, and of its file.
using WeightMap = std::vector<std::pair<std::string, std::string>>;

/// A quantized folder can still hold the float model's index, model.safetensors.index.json, beside its own.
fs::path index_in(const fs::path& folder) {
    constexpr std::string_view ending = ".safetensors.index.json";
    std::vector<fs::path> indexes = files_named(folder, "quant_", ending);
    if (indexes.empty() && files_named(folder, "quant_", ".safetensors").empty())
        indexes = files_named(folder, "model", ending);
    if (indexes.empty() && files_named(folder, "model", ending).empty()) indexes = files_named(folder, "", ending);
    const fs::path index = plainest(indexes);
    // Weights in one file need no index, so one under another name than the writers give it is a backup.
    const std::array<std::string, 2> usual_names{"model.safetensors", "quant_model_weights.safetensors"};
    const auto is_there = [&](const std::string& name) { return !files_named(folder, name, name).empty(); };
    const bool is_usual = std::ranges::count(usual_names, index.stem().stem().string()) > 0;
    return is_usual || std::ranges::none_of(usual_names, is_there) ? index : fs::path();
}

bool have_same_bytes(const fs::path& one, const fs::path& other) {
    const Bytes length = length_of_file(one);
    if (length != length_of_file(other)) return false;
    for (Bytes offset = 0; offset < length; offset += mib) {
        check_interrupt();
        const Bytes size = std::min(mib, length - offset);
        if (!std::ranges::equal(map_file_range(one, offset, size).bytes, map_file_range(other, offset, size).bytes))
            return false;
    }
    return true;
}

/// Without an index the loader reads every file, and a backup with the same bytes changes nothing. A backup's name
/// has the original's in it, as "model - Copy" and "Copy of model" have.
std::vector<fs::path> without_backups(const std::vector<fs::path>& files) {
    std::vector<fs::path> originals = files;
    std::erase_if(originals, [&](const fs::path& file) {
        const std::string name = file.stem();
        return std::ranges::any_of(files, [&](const fs::path& other) {
            return other != file && name.find(other.stem().string()) != std::string::npos &&
                   have_same_bytes(other, file);
        });
    });
    return originals;
}

WeightMap read_weight_map(const fs::path& index) {
    const StoredJson stored = read_json_object(index);
    const StoredJson& files = member_of(stored, "weight_map");
    if (!files.is_object() || files.empty()) throw InputError("{}: it has no weight_map", index.string());
    WeightMap weight_map;
    weight_map.reserve(files.size());
    for (const auto& [tensor, file] : files.items()) {
        const fs::path path = file.is_string() ? file.get<std::string>() : "";
        if (!path.has_filename() || path.is_absolute() || *path.lexically_normal().begin() == "..")
            throw InputError("{}: the file of {:.200} is no name in this folder", index.string(), tensor);
        weight_map.emplace_back(tensor, path.lexically_normal());
    }
    return weight_map;
}

std::vector<fs::path> existing_files(const fs::path& folder, const WeightMap& weight_map) {
    std::set<std::string_view> names;
    for (const auto& [tensor, file] : weight_map) names.insert(file);
    std::vector<fs::path> files;
    for (const std::string_view name : names) {
        if (std::error_code absent; fs::exists(folder / name, absent)) files.push_back(folder / name);
    }
    return files;
}

/// From names such as model-rank-3-part-0.safetensors. Empty unless all are so.
std::vector<Count> ranks_of(const std::vector<fs::path>& files) {
    constexpr std::string_view start = "model-rank-";
    std::vector<Count> ranks;
    for (const fs::path& file : files) {
        const std::string name = file.filename();
        std::uint16_t rank = 0;
        if (!name.starts_with(start) ||
            std::from_chars(name.data() + start.size(), name.data() + name.size(), rank).ec != std::errc{})
            return {};
        ranks.push_back(rank);
    }
    return ranks;
}

}  // namespace

const StoredTensor* WeightFiles::find(std::string_view name) const {
    const auto found = std::ranges::lower_bound(tensors, name, {}, &StoredTensor::name);
    return found != tensors.end() && found->name == name ? &*found : nullptr;
}

std::span<const StoredTensor> WeightFiles::named(std::string_view name) const {
    return std::ranges::equal_range(tensors, name, {}, &StoredTensor::name);
}

std::string WeightFiles::decoder_prefix() const {
    std::map<std::string_view, Count> counts{{"model.", 0}};
    for (const StoredTensor& tensor : tensors) {
        if (const LayerName name = parse_layer_name(tensor.name); name.number) ++counts[name.prefix];
    }
    return std::string(std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first);
}

std::span<const StoredTensor> WeightFiles::starting_with(std::string_view start) const {
    const auto beginning = [&](const StoredTensor& tensor) {
        return std::string_view(tensor.name).substr(0, start.size());
    };
    return std::ranges::equal_range(tensors, start, {}, beginning);
}

WeightFiles read_weight_files(const fs::path& folder) {
    // A sharded state is saved beside copies of the other files of its checkpoint, whose index it does not use.
    const std::vector<fs::path> all_files = files_named(folder, "", ".safetensors");
    WeightFiles weights{.ranks = ranks_of(all_files)};
    if (weights.ranks.empty()) weights.index = index_in(folder);
    const WeightMap weight_map = weights.index.empty() ? WeightMap{} : read_weight_map(weights.index);
    weights.files = !weights.ranks.empty()  ? all_files
                    : weights.index.empty() ? without_backups(all_files)
                                            : existing_files(folder, weight_map);
    if (weights.files.empty() && weight_map.empty())
        throw InputError("{}: it holds no .safetensors file", folder.string());

    weights.tensors.reserve(weight_map.size());
    for (std::size_t file = 0; file < weights.files.size(); ++file) {
        check_interrupt();
        for (SafetensorsEntry& entry : list_safetensors(weights.files[file])) {
            if (entry.name.size() > longest_tensor_name) {
                throw InputError("{}: a tensor's name is longer than the limit of {} characters",
                                 weights.files[file].string(), longest_tensor_name);
            }
            weights.tensors.push_back({std::move(entry), file});
        }
    }
    std::ranges::sort(weights.tensors, {},
                      [](const StoredTensor& tensor) { return std::tie(tensor.name, tensor.file); });
    for (const auto& [tensor, file] : weight_map) {
        if (weights.find(tensor) != nullptr) continue;
        std::error_code absent;
        weights.lost.push_back({tensor, file, fs::exists(folder / file, absent)});
    }
    return weights;
}

}  // namespace cubesim
