// A call's tensors in files: .npy, or raw .bin with sizes and types from the request.
#pragma once

#include <filesystem>

#include "studies/run/operands.hpp"

namespace cubesim {

/// Whether the name ends in .npy and not .bin. Throws InputError for any other.
bool is_npy_path(const std::filesystem::path& path);

/// The file's bytes as an int8 tensor. Throws InputError.
Tensor map_file(const std::filesystem::path& path);

/// A whole file, which is a vector of `raw_dtype` if it is raw.
Tensor load_vector(const std::filesystem::path& path, DType raw_dtype);

/// A dump of the problem's output.
Tensor load_output(const std::filesystem::path& path, const Problem& problem);

}  // namespace cubesim
