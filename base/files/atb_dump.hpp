// The .bin files that ATB's tensor dump writes: lines of key=value up to `$End=1`, then the tensor's bytes.
// A header with a line `data=FILE` has no bytes, and stands for those of that file.
#pragma once

#include "base/files/tensor_file.hpp"

namespace cubesim {

bool has_atb_header(std::string_view file);

/// The tensor in a whole file's bytes, which it shares. Throws InputError.
TensorFile parse_atb_dump(const Tensor& file);

/// The file, the one that its header refers to, and so on to the one with the bytes. Throws InputError.
std::vector<std::filesystem::path> atb_references_from(const std::filesystem::path& file);

/// The tensor of a file that has a header, wherever its bytes are. Throws InputError.
TensorFile read_atb_dump(const std::filesystem::path& file);

}  // namespace cubesim
