#pragma once

#include <filesystem>

#include "base/error.hpp"
#include "base/tensor.hpp"

namespace cubesim {

/// The length of a file that is not empty. Throws InputError, which names the file.
Bytes length_of_file(const std::filesystem::path& file);

/// Part of a file as an int8 vector. It takes memory only where it is read, and until its last copy is dropped.
/// Throws InputError, which names the file.
Tensor map_file_range(const std::filesystem::path& file, Bytes offset, Bytes size);

/// Starts to read all of a mapped range. Otherwise the first touch also reads what surrounds it, which for a scale
/// between two weights is a hundred times as much.
void expect_reading(const Tensor& range);

}  // namespace cubesim
