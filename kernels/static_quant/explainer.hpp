#pragma once

#include <memory>

#include "kernels/explainer.hpp"
#include "kernels/static_quant/problem.hpp"

namespace cubesim::static_quant {

/// Accepts a value that the device's vector divide may have given, and names the usual causes of other differences.
std::unique_ptr<Explainer> explain_elements(const Problem& problem, const Tensors& inputs);

}  // namespace cubesim::static_quant
