#pragma once

#include <functional>

#include "base/quantities.hpp"

namespace cubesim {

/// How many processors this process may run on.
int usable_processors();

/// Calls work(0) to work(count - 1) on up to `threads` threads (0: every usable processor), each with default
/// floating-point modes. Rethrows the first exception.
void parallel_for(Count count, int threads, const std::function<void(Count)>& work);

}  // namespace cubesim
