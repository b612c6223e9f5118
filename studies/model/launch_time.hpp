#pragma once

#include "base/host/workers.hpp"
#include "studies/model/serving.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {

struct LaunchTime {
    double duration_us = 0;  ///< with any conversions that the API adds; 0 if it was not timed
    Interval interval;
    std::string kernel;
    std::string bound;
    std::vector<std::string> caveats;
    std::vector<std::string> warnings;
    std::string error;  ///< why the launch cannot run, or cannot be timed
};

/// A call on one of the chips that are compared.
using PlacedCall = std::pair<const Platform*, LaunchCall>;

/// Plans each call, and simulates it if there are `timing` options. A refusal becomes that call's `error`.
std::vector<LaunchTime> time_launches(const std::vector<PlacedCall>& calls, const std::optional<TimingOptions>& timing,
                                      const Workers& workers);

}  // namespace cubesim
