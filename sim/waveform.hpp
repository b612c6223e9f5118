#pragma once

#include <string>

#include "traces/timing.hpp"

namespace cubesim {

/// Plays the timeline's slices on one wire for each pipe, and lets SystemC trace them. Returns the text of the VCD
/// file.
std::string waveform_of(const Timeline& timeline);

}  // namespace cubesim
