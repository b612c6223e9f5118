#include "studies/tune/trial.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/quant_matmul/matmul_plan.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {

// A worker does not send the plan back, since its parent has it.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, duration_us, interval, bound, gain_pct, gain_error_pct, caveats)

Baseline::Baseline(SharedPlan vendors, const TimingOptions& options)
    : plan_(std::move(vendors)), options_(options), timing_(simulate_timing(*plan_, options)) {}

Trial Baseline::judge(const SharedPlan& plan, const Timing& timing) const {
    return {.plan = plan,
            .duration_us = timing.duration_us,
            .interval = interval_of(*plan, timing),
            .bound = std::string(name_of(timing.bound())),
            .gain_pct = 100 * (1 - timing.duration_us / timing_.duration_us),
            .gain_error_pct = 100 * error_of_difference_us(*plan_, timing_, *plan, timing) / timing_.duration_us,
            .caveats = timing_caveats(*plan, timing.traffic)};
}

std::vector<Trial> Baseline::trials(const std::vector<SharedPlan>& plans, const Workers& workers) const {
    std::vector<Trial> trials = map_packed(
        workers, plans, [&](const SharedPlan& plan) { return judge(plan, simulate_timing(*plan, options_)); });
    for (std::size_t index = 0; index < plans.size(); ++index) trials[index].plan = plans[index];
    return trials;
}

bool differ_in_bits(const Plan& one, const Plan& other) {
    if (const auto* matmul = dynamic_cast<const MatmulPlan*>(&one)) {
        return matmul->problem.per_token &&
               matmul->choice.tiling.variant().scale_order !=
                   dynamic_cast<const MatmulPlan&>(other).choice.tiling.variant().scale_order;
    }
    // The variants that a capacity chooses between share one arithmetic, as do a grouped matmul's. The others are
    // cheap to run.
    const Summary summary = one.summary();
    if (summary.macs > 0 || summary.kernel == other.summary().kernel || one.fields() != other.fields()) return false;
    const Tensors inputs = one.random_inputs(0);
    const auto outputs_of = [&](const Plan& plan) { return LoadedPlan{{SharedPlan(), &plan}, inputs}.compute({}); };
    return !std::ranges::equal(outputs_of(one), outputs_of(other), [](const auto& its, const auto& others) {
        return std::ranges::equal(its.second.bytes, others.second.bytes);
    });
}

void require_valid_effort(double effort) {
    constexpr double max_effort = 1000;
    if (std::isnan(effort) || effort <= 0 || effort > max_effort)
        throw InputError("effort must be above 0 and at most {}", max_effort);
}

}  // namespace cubesim
