// What a user would want to be told about a call's numbers.
#pragma once

#include "studies/document.hpp"
#include "studies/run/operands.hpp"

namespace cubesim {

/// About words that are unlikely to do what was meant.
std::vector<std::string> scale_word_warnings(const Tensor& words, DType out);

/// How many outputs are at the end of their type's range or NaN, and which input the NaNs come from.
Json output_findings(const Tensor& out, const MatmulOperands& operands);

}  // namespace cubesim
