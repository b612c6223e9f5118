// Where in the user's source each instruction came from. A line, as the engine has it, is the number of a call site,
// and debug information is read only when somebody is to see one.
#pragma once

#include <string>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim::ascendc {

/// Counts from 1, and holds for the whole process. The caller has a RuntimeLock.
Count line_of(const void* return_address);

/// For each line so far, as Program::sources gives them.
std::vector<std::string> source_chains();

}  // namespace cubesim::ascendc
