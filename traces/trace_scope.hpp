#pragma once

#include "traces/timeline.hpp"

namespace cubesim {

/// Lists the cores of the timeline's launches, and marks those that its options choose. Throws InputError if the
/// options name a core or a time that the run does not have.
void choose_trace_scope(Timeline& timeline);

}  // namespace cubesim
