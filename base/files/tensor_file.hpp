// Tensors in the files that users have: .npy, raw .bin, ATB's .bin, and FILE.safetensors:NAME.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "base/tensor.hpp"

namespace cubesim {

struct TensorFile {
    enum class Kind : std::uint8_t {
        plain,    ///< the file gives the shape and the type
        blocked,  ///< it also says that the bytes are in NZ order
        raw,      ///< it gives only bytes, which `tensor` holds as an int8 vector
    };

    Tensor tensor;
    Kind kind = Kind::plain;
};

/// Maps the tensor that `name` stands for. In a .npy file, unsigned integers of the size of `bits_of` are that type's
/// bit patterns. Throws InputError, which names the file.
TensorFile read_tensor_file(const std::filesystem::path& name, std::optional<DType> bits_of = std::nullopt);

/// A raw file's bytes as the first of `shapes` that they fill. Throws InputError, which names the file.
Tensor interpret_raw(const std::filesystem::path& name, const Tensor& bytes, DType dtype,
                     const std::vector<Shape>& shapes);

/// A file's tensor, which is a vector of `raw_dtype` if the file is raw.
Tensor read_vector_file(const std::filesystem::path& name, DType raw_dtype);

/// The file that holds the tensor: the name without the `:NAME` of a safetensors entry.
std::filesystem::path file_of_tensor(const std::filesystem::path& name);

/// Every file that reading the tensor opens, since an ATB header may refer to another. Throws InputError.
std::vector<std::filesystem::path> files_of_tensor(const std::filesystem::path& name);

/// What precedes the tensor's bytes in an output file, which is .npy or raw .bin. Throws InputError for another name.
std::string tensor_file_header(const std::filesystem::path& name, const Tensor& tensor);

/// Lets a command refuse an output's name before its work.
void require_tensor_output_name(const std::filesystem::path& name);

}  // namespace cubesim
