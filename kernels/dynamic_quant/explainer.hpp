#pragma once

#include "kernels/dynamic_quant/schedule/row_kernel.hpp"
#include "kernels/explainer.hpp"

namespace cubesim::dynamic_quant {

/// Accepts a row that the device's vector divide may have given, and names the usual causes of other differences.
std::unique_ptr<Explainer> explain_rows(const Setup& setup, const Tensors& inputs);

}  // namespace cubesim::dynamic_quant
