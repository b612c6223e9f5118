#include "studies/tune/trial.hpp"

#include "base/host/packed.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {

// A worker does not send the tiling back, since its plan has it.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, duration_us, interval, bound, gain_pct, gain_error_pct, caveats)

Baseline::Baseline(const MatmulPlan& vendors, const TimingOptions& options)
    : plan_(vendors), options_(options), timing_(simulate_timing(vendors, options)) {}

Trial Baseline::judge(const MatmulPlan& plan, const Timing& timing) const {
    return {.tiling = plan.choice.tiling,
            .duration_us = timing.duration_us,
            .interval = interval_of(plan, timing),
            .bound = std::string(name_of(timing.bound())),
            .gain_pct = 100 * (1 - timing.duration_us / timing_.duration_us),
            .gain_error_pct = 100 * error_of_difference_us(plan_, timing_, plan, timing) / timing_.duration_us,
            .caveats = timing_caveats(plan, timing.traffic)};
}

std::vector<Trial> Baseline::trials(const std::vector<MatmulPlan>& plans, const Workers& workers) const {
    std::vector<Trial> trials = map_packed(
        workers, plans, [&](const MatmulPlan& plan) { return judge(plan, simulate_timing(plan, options_)); });
    for (std::size_t index = 0; index < plans.size(); ++index) trials[index].tiling = plans[index].choice.tiling;
    return trials;
}

}  // namespace cubesim
