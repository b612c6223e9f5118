// What can be said about a tiling's time without simulating it.
#pragma once

#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "sim/options.hpp"

namespace cubesim {

struct TimeBound {
    double least_us = 0;   ///< no simulation of the tiling is faster
    double serial_us = 0;  ///< had no two resources overlapped; it only breaks ties
    double effort = 0;     ///< about how many instructions a simulation takes
};

TimeBound time_bound(const TilerCase& problem, const Tiling& tiling, const TimingOptions& options);

}  // namespace cubesim
