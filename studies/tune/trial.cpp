#include "studies/tune/trial.hpp"

#include "studies/run/planning.hpp"

namespace cubesim {

Baseline::Baseline(const MatmulPlan& vendors, const TimingOptions& options)
    : plan_(vendors), options_(options), timing_(simulate_timing(vendors, options)) {}

Trial Baseline::judge(const MatmulPlan& plan, const Timing& timing) const {
    return {.tiling = plan.choice.tiling,
            .duration_us = timing.duration_us,
            .interval = interval_of(plan, timing),
            .bound = std::string(name_of(timing.bound())),
            .gain_pct = 100 * (1 - timing.duration_us / timing_.duration_us),
            .gain_error_pct = 100 * error_of_difference_us(plan_, timing_, plan, timing) / timing_.duration_us,
            .caveats = timing_caveats(plan, options_, timing.traffic)};
}

/// Workers are processes, so their answers travel as JSON.
std::vector<Trial> Baseline::trials(std::span<const MatmulPlan> plans, const Workers& workers) const {
    const auto fields_of_trial = [](Trial& trial) {
        return std::tie(trial.duration_us, trial.interval.low_us, trial.interval.high_us, trial.bound, trial.gain_pct,
                        trial.gain_error_pct, trial.caveats);
    };
    const std::vector<Json> answers = workers.map(std::ssize(plans), [&](Count index) {
        Trial trial = judge(plans[index], simulate_timing(plans[index], options_));
        return std::apply([](const auto&... fields) { return Json::array({fields...}); }, fields_of_trial(trial));
    });
    std::vector<Trial> trials(plans.size());
    for (std::size_t index = 0; index < plans.size(); ++index) {
        trials[index].tiling = plans[index].choice.tiling;
        auto value = answers[index].begin();
        std::apply([&](auto&... fields) { ((value++)->get_to(fields), ...); }, fields_of_trial(trials[index]));
    }
    return trials;
}

}  // namespace cubesim
