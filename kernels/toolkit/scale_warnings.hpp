#pragma once

#include <string>
#include <vector>

#include "base/tensor.hpp"

namespace cubesim {

/// About scale words that are unlikely to do what was meant, for an output of this type.
std::vector<std::string> scale_word_warnings(const Tensor& words, DType out);

}  // namespace cubesim
