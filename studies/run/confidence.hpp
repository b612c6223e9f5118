// How far a simulated time can be trusted. docs/accuracy.md has the measurements behind this.
#pragma once

#include "studies/run/job.hpp"

namespace cubesim {

/// The one width of block at which published runs show the cost of rows that straddle lines.
constexpr Elements measured_straddling_width = 160;

/// Problems whose simulated times are about equally good.
struct AccuracyClass {
    std::string_view name;
    double error_pct;  ///< a little above its cross-validated mean error
};

std::span<const AccuracyClass> accuracy_classes();
const AccuracyClass& accuracy_class_of(const Problem& problem, const Soc& soc);

/// What no device measurement supports in this job's time, a sentence each.
std::vector<std::string> timing_caveats(const Job& job, const TimingOptions& options, const Traffic& traffic);

}  // namespace cubesim
