// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>

#include "studies/tensor.hpp"

namespace cubesim {

/// The array in a whole file's bytes, which it shares unless they are in Fortran order or big-endian. bfloat16 is V2 or
/// u2, and u1 is taken for raw bytes only if `bytes_allowed`. Throws InputError.
Tensor parse_npy(const Tensor& file, bool bytes_allowed = false);

/// What precedes the tensor's bytes in its file.
std::string npy_header(const Tensor& tensor);

}  // namespace cubesim
