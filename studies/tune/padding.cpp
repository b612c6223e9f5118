#include <algorithm>
#include <set>

#include "kernels/quant_matmul/tiling_rules.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {
namespace {

constexpr Count max_paddings_tiled = 4096;
constexpr double max_padding_effort = 2e8;
constexpr std::size_t padding_batch = 8;
constexpr double min_padding_gain = 0.99;

struct PaddedPlan {
    TimeBound bound;
    MatmulPlan plan;
};

/// The least m of each run that shares a tiling and a number of blocks: more rows in the same blocks only take longer.
std::vector<PaddedPlan> distinct_paddings(const Platform& platform, const MatmulPlan& plan,
                                          const TimingOptions& options) {
    const auto identity = [](const MatmulPlan& each) {
        return std::pair{each.choice.tiling, ceil_div(each.launched().m, each.choice.tiling.base_m)};
    };
    std::set seen{identity(plan)};
    std::vector<PaddedPlan> padded;
    const Elements room = plan.problem.m / 10;
    const Elements step = room <= max_paddings_tiled ? 1 : round_up(ceil_div(room, max_paddings_tiled), fractal_rows);
    Problem problem = plan.problem;
    for (problem.m = round_up(plan.problem.m + 1, step); problem.m <= plan.problem.m + room; problem.m += step) {
        try {
            MatmulPlan larger = plan_matmul(platform, call_from_problem(problem));
            if (seen.insert(identity(larger)).second)
                padded.push_back({time_bound(larger.launched(), larger.choice.tiling, options), std::move(larger)});
        } catch (const InputError&) {
            break;  // past a limit of the API's or of ours
        }
    }
    std::ranges::stable_sort(padded, {}, [](const PaddedPlan& each) { return each.bound.min_us; });
    return padded;
}

}  // namespace

std::optional<PaddedCall> best_padding(const Platform& platform, const Baseline& baseline,
                                       const SearchOptions& options) {
    const std::vector<PaddedPlan> padded = distinct_paddings(platform, matmul_of(baseline.plan()), baseline.options());
    std::optional<PaddedCall> best;
    double to_beat = min_padding_gain * baseline.own_trial().duration_us;
    double spent = 0;
    for (std::size_t first = 0;
         first < padded.size() && padded[first].bound.min_us < to_beat && spent < options.effort * max_padding_effort;
         first += padding_batch) {
        const std::span batch = std::span(padded).subspan(first, std::min(padding_batch, padded.size() - first));
        std::vector<SharedPlan> plans;
        for (const PaddedPlan& each : batch) {
            plans.push_back(std::make_shared<MatmulPlan>(each.plan));
            spent += each.bound.effort;
        }
        const std::vector<Trial> trials = baseline.trials(plans, options.workers);
        for (std::size_t index = 0; index < plans.size(); ++index) {
            if (trials[index].duration_us >= to_beat) continue;
            to_beat = trials[index].duration_us;
            best = {trials[index], batch[index].plan.problem.m};
        }
    }
    return best;
}

}  // namespace cubesim
