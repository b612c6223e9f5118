// The calls that a device's owner is asked to run.
#pragma once

#include "studies/run/operands.hpp"

namespace cubesim {

struct ProbeCase {
    std::string name;        ///< "O5-2": an open point and a number
    std::string assumption;  ///< what holds if the device agrees with us
    Problem problem;
    MatmulOperands operands;  ///< with the weight in x2_nz
};

/// Tiny calls, each of whose answers settles one of the open points in docs/numerics.md.
std::vector<ProbeCase> open_point_cases(const Soc& soc);

/// Ragged random calls over the chip's table of types.
std::vector<ProbeCase> random_cases(const Soc& soc);

/// Shapes that the published timings lack.
std::vector<Problem> timing_cases(const Soc& soc);

}  // namespace cubesim
