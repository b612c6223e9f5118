// Causes that show in the differences alone, whatever the operator.
#pragma once

#include "kernels/explainer.hpp"

namespace cubesim {

/// Fewer differing outputs than this fit a pattern by chance.
constexpr Count least_evidence = 4;

/// Outputs are looked at as matrices, with their batches stacked. A vector has a value for each row.
inline Elements row_length(const Tensor& output) { return output.shape.size() < 2 ? 1 : output.shape.back(); }

/// The differences lie in one rectangle, in which the dump has one value throughout.
std::optional<Explanation> explain_as_unwritten(const OutputComparison& comparison);

/// Each column of the dump is ours times, or plus, a number of its own.
std::optional<Explanation> explain_by_columns(const OutputComparison& comparison);

}  // namespace cubesim
