#pragma once

#include <string>

#include "kernels/plan.hpp"

namespace cubesim {

/// What CUBESIM_LOG prints of a call: its sizes, how its matrices lie in memory, its kernel and its launches.
std::string call_log_line(const Call& call, const Plan& plan);

}  // namespace cubesim
