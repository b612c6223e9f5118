// A call's tensors in files: .npy, or raw .bin with sizes and types from the request.
#pragma once

#include <filesystem>

#include "studies/run/operands.hpp"

namespace cubesim {

struct TensorPaths {
    std::filesystem::path x1;
    std::filesystem::path x2;
    std::filesystem::path x2_nz;
    std::filesystem::path x2_scale;
    std::filesystem::path x1_scale;
    std::filesystem::path x2_offset;
    std::filesystem::path bias;

    bool operator==(const TensorPaths&) const = default;
};

/// Whether the name ends in .npy and not .bin. Throws InputError for any other.
bool is_npy_path(const std::filesystem::path& path);

/// The file's bytes as an int8 tensor. Throws InputError.
Tensor map_file(const std::filesystem::path& path);

/// A whole file, which is a vector of `raw_dtype` if it is raw.
Tensor load_vector(const std::filesystem::path& path, DType raw_dtype);

MatmulOperands load_operands(const TensorPaths& paths, const Request& request);

/// A dump of the problem's output.
Tensor load_output(const std::filesystem::path& path, const Problem& problem);

}  // namespace cubesim
