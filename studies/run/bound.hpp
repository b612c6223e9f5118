#pragma once

#include <string>

#include "model/chip/soc.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// What limits a run, as a phrase for users: "the cube's arithmetic".
std::string bound_text(const Timing& timing, const Soc& soc);

}  // namespace cubesim
