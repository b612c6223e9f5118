// How far a simulated time can be trusted. docs/accuracy.md has the measurements behind this.
#pragma once

#include "kernels/plan.hpp"
#include "sim/options.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// Problems whose simulated times are about equally good.
struct AccuracyClass {
    std::string_view name;
    double error_pct;  ///< a little above its cross-validated mean error
};

std::span<const AccuracyClass> accuracy_classes();
const AccuracyClass& accuracy_class_of(const Plan& plan);

/// What no device measurement supports in this plan's time, a sentence each.
std::vector<std::string> timing_caveats(const Plan& plan, const TimingOptions& options, const Traffic& traffic);

}  // namespace cubesim
