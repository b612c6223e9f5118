// The tensors in a checkpoint's safetensors files, known by their headers alone.
#pragma once

#include <span>

#include "base/files/safetensors.hpp"

namespace cubesim {

struct StoredTensor : SafetensorsEntry {
    std::size_t file = 0;  ///< among WeightFiles::files
};

/// A tensor that the index promises and the files do not hold.
struct LostTensor {
    std::string name;
    std::string file;
    bool file_exists = false;
};

struct WeightFiles {
    std::filesystem::path index;  ///< empty if there is none
    std::vector<std::filesystem::path> files;
    std::vector<StoredTensor> tensors;  ///< by name, and a name twice if two files hold it
    std::vector<LostTensor> lost;
    std::vector<Count> ranks;  ///< of each file if they are vLLM's sharded state, and otherwise empty

    /// Null if there is none.
    const StoredTensor* find(std::string_view name) const;

    /// One for each file that holds it.
    std::span<const StoredTensor> named(std::string_view name) const;

    /// What comes before "layers.0" in most of the decoder's names.
    std::string decoder_prefix() const;

    /// Those whose names begin so.
    std::span<const StoredTensor> starting_with(std::string_view start) const;

    /// Throws InputError.
    Tensor map(const StoredTensor& tensor) const { return map_safetensor(files[tensor.file], tensor); }
};

/// Reads the headers of the files that the folder's index names, or of all *.safetensors if it has none. Throws
/// InputError if there is no such file or one is damaged.
WeightFiles read_weight_files(const std::filesystem::path& folder);

}  // namespace cubesim
