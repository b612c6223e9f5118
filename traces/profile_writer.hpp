// Simulated launches in the layout of msprof's op_summary files.
#pragma once

#include "kernels/quant_matmul/problem.hpp"
#include "traces/timing.hpp"

namespace cubesim {

constexpr std::string_view profiled_operator = "QuantBatchMatmulV3";

struct ProfiledLaunch {
    const Soc& soc;
    const Problem& problem;
    const Timing& timing;
    bool static_graph = false;
    bool warm_weights = false;
    Count task = 0;
    Count stream = 0;
    double start_us = 0;
};

/// After the profiler's columns come four of ours, for what it does not record: the chip, the transposes and the cache.
std::string profile_header();
std::string profile_row(const ProfiledLaunch& launch);

}  // namespace cubesim
