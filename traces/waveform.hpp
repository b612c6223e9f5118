#pragma once

#include <string>

#include "traces/timing.hpp"

namespace cubesim {

/// The text of a VCD file with one wire for each pipe, which is high while the pipe works.
std::string waveform_of(const Timeline& timeline);

}  // namespace cubesim
