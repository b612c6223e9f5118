#pragma once

#include <string>

#include "traces/timeline.hpp"

namespace cubesim {

/// The timeline in Chrome's trace format, laid out as `msprof op simulator` does so that MindStudio Insight opens it as
/// well as Perfetto: a process for each core, and a thread for each pipe.
std::string chrome_trace(const Timeline& timeline, std::string_view title);

}  // namespace cubesim
