#pragma once

#include <functional>

namespace cubesim {

/// Called now and then with the share of a long study that is done. It may throw to stop the study.
using Progress = std::function<void(double)>;

}  // namespace cubesim
