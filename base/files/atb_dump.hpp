// The .bin files that ATB's tensor dump writes: lines of key=value up to `$End=1`, then the tensor's bytes.
#pragma once

#include "base/files/tensor_file.hpp"

namespace cubesim {

bool has_atb_header(std::string_view file);

/// The tensor in a whole file's bytes, which it shares. Throws InputError.
TensorFile parse_atb_dump(const Tensor& file);

}  // namespace cubesim
