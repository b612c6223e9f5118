// One simulated alternative, judged against the vendor's plan for the same call.
#pragma once

#include <vector>

#include "base/host/workers.hpp"
#include "kernels/plan.hpp"
#include "sim/options.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {

struct Trial {
    SharedPlan plan;
    double duration_us = 0;
    Interval interval;
    std::string bound;
    double gain_pct = 0;        ///< of the vendor's time
    double gain_error_pct = 0;  ///< by how much that may be off, nine times in ten
    std::vector<std::string> caveats;

    bool gain_is_beyond_error() const { return gain_pct > gain_error_pct; }
};

/// A trial of another tiling.
struct Candidate : Trial {
    std::string tile;  ///< the --tile that replays it
    bool changes_bits = false;
};

class Baseline {
public:
    /// Simulates the plan.
    Baseline(SharedPlan vendors, const TimingOptions& options);

    const Plan& plan() const { return *plan_; }
    const TimingOptions& options() const { return options_; }
    const Timing& timing() const { return timing_; }
    Trial own_trial() const { return judge(plan_, timing_); }

    /// Simulates each.
    std::vector<Trial> trials(const std::vector<SharedPlan>& plans, const Workers& workers) const;

private:
    Trial judge(const SharedPlan& plan, const Timing& timing) const;

    SharedPlan plan_;
    TimingOptions options_;
    Timing timing_;
};

/// Whether two plans may round differently on the same inputs.
bool differ_in_bits(const Plan& one, const Plan& other);

struct SearchOptions {
    double effort = 1;       ///< scales how much is simulated
    bool bank_only = false;  ///< only tilings that an entry in a knowledge bank can give
    Workers workers;
};

/// Throws InputError.
void require_valid_effort(double effort);

}  // namespace cubesim
