#pragma once

#include "studies/model/model.hpp"

namespace cubesim::cli {

/// One deployment launch by launch, or several side by side.
void print_model(const ModelTimes& model);

}  // namespace cubesim::cli
