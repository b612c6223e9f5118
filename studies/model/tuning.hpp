#pragma once

#include "studies/model/model.hpp"

namespace cubesim {

/// Refuses tuning options that cannot work, before any time is spent.
void require_valid_tuning(const ModelOptions& options);

/// Gives each timed matmul its best remedy, and returns the bank's entries for all of them.
std::vector<std::string> tune_launches(const LaunchesByCall& launches, const ModelOptions& options,
                                       const Workers& workers);

}  // namespace cubesim
