// One simulated alternative, judged against the vendor's plan for the same call.
#pragma once

#include "base/host/workers.hpp"
#include "kernels/quant_matmul/matmul_plan.hpp"
#include "studies/run/confidence.hpp"

namespace cubesim {

struct Trial {
    Tiling tiling;
    double duration_us = 0;
    Interval interval;
    std::string bound;
    double gain_pct = 0;        ///< of the vendor's time
    double gain_error_pct = 0;  ///< by how much that may be off, nine times in ten
    std::vector<std::string> caveats;

    bool gain_is_beyond_error() const { return gain_pct > gain_error_pct; }
};

class Baseline {
public:
    /// Simulates the plan, which must outlive this.
    Baseline(const MatmulPlan& vendors, const TimingOptions& options);

    const MatmulPlan& plan() const { return plan_; }
    Trial own_trial() const { return judge(plan_, timing_); }

    /// Simulates each.
    std::vector<Trial> trials(const std::vector<MatmulPlan>& plans, const Workers& workers) const;

private:
    Trial judge(const MatmulPlan& plan, const Timing& timing) const;

    const MatmulPlan& plan_;
    TimingOptions options_;
    Timing timing_;
};

}  // namespace cubesim
