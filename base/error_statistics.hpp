#pragma once

#include <vector>

#include "base/json.hpp"
#include "base/quantities.hpp"

namespace cubesim {

/// Positive when the simulation is slower than the device.
inline double error_pct(double simulated, double measured) { return 100 * (simulated / measured - 1); }

/// Of at least one value, and interpolated as NumPy's is.
double quantile(std::vector<double> values, double share);

/// Of the errors' magnitudes.
struct ErrorStatistics {
    Count count = 0;
    double mean = 0;
    double median = 0;
    double p90 = 0;
    double worst = 0;
};

ErrorStatistics error_statistics(std::vector<double> errors);

Json statistics_json(const ErrorStatistics& statistics);

}  // namespace cubesim
