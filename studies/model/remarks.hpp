#pragma once

#include "studies/model/model.hpp"

namespace cubesim {

/// Fills in what the times leave out, what they assume, and the warnings.
void add_remarks(ModelTimes& times, const ModelSource& model, const ModelOptions& options);

}  // namespace cubesim
