// Simulated launches in the layout of msprof's op_summary files.
#pragma once

#include "model/chip/soc.hpp"
#include "model/launch_description.hpp"
#include "traces/timing.hpp"

namespace cubesim {

struct ProfiledLaunch {
    const Soc& soc;
    LaunchDescription description;
    const Timing& timing;
    bool static_graph = false;
    bool warm_weights = false;
    bool warm_code = false;
    Count task = 0;
    Count stream = 0;
    double start_us = 0;
};

/// After the profiler's columns come five of ours, for what it does not record: the chip, whether each of the first two
/// inputs is transposed, the cache and the launch's attributes.
std::string profile_header();
std::string profile_row(const ProfiledLaunch& launch);

}  // namespace cubesim
