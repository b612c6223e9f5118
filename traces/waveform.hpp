#pragma once

#include <string>

#include "traces/timeline.hpp"

namespace cubesim {

/// The text of a VCD file (IEEE 1364) with a wire for each pipe of the traced cores. A wire is 1 while its pipe works,
/// and unknown outside the window and after a cut. Comments at the top say what is left out.
std::string waveform_of(const Timeline& timeline);

}  // namespace cubesim
