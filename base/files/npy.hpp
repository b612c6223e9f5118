// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <optional>
#include <string>

#include "base/tensor.hpp"

namespace cubesim {

/// The array in a whole file's bytes, which it shares unless they are in Fortran order or big-endian. bfloat16 is V2 or
/// u2, but unsigned integers of the size of `bits_of` are its bit patterns. Throws InputError.
Tensor parse_npy(const Tensor& file, std::optional<DType> bits_of = std::nullopt);

/// What precedes the tensor's bytes in its file.
std::string npy_header(const Tensor& tensor);

}  // namespace cubesim
