// Hugging Face's safetensors format: the length of a JSON header in 8 bytes, the header, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.hpp"

namespace cubesim {

/// What a header says of one tensor.
struct SafetensorsEntry {
    std::string name;
    std::string type;            ///< as the format spells it: I8, BF16, F8_E4M3
    std::optional<DType> dtype;  ///< none for a type that cubesim does not compute with
    Shape shape;
    Bytes offset = 0;  ///< from the start of the file
    Bytes size = 0;
};

/// The entries in the order of their bytes. `start` holds the file at least up to the end of its header. As the
/// format demands, the tensors must fill the rest of the file without gaps or overlaps. Throws InputError.
std::vector<SafetensorsEntry> parse_safetensors_header(std::string_view start, Bytes file_length);

/// The same of a file, of which only the header is read. The InputError names the file.
std::vector<SafetensorsEntry> list_safetensors(const std::filesystem::path& file);

/// Maps one tensor of the file. Throws InputError if it is empty or has no `dtype`.
Tensor map_safetensor(const std::filesystem::path& file, const SafetensorsEntry& entry);

}  // namespace cubesim
