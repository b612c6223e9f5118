#include "studies/tune/search.hpp"

#include <algorithm>
#include <set>

#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "kernels/quant_matmul/tiling_rules.hpp"

namespace cubesim {
namespace {

// The budget, in simulated instructions: so many times the vendor's tiling, within limits.
constexpr double budget_in_runs = 250;
constexpr double min_budget = 6e7;
constexpr double max_budget = 4e8;
constexpr double min_runs = 16;
constexpr double share_for_blocks = 0.4;

/// Between two batches, what is left is pruned against the best so far.
constexpr double batches_in_budget = 40;
constexpr std::size_t min_batch = 4;
/// No one tiling may take more of the budget.
constexpr double max_share_of_a_trial = 0.25;
/// To list a tiling's neighbours takes time even when all of them are pruned.
constexpr double cost_of_neighbours = min_budget / 1000;
/// Tilings are tried by their lower bound, with this weight against their serial time.
constexpr double weight_of_lower_bound = 4;

/// What the vendor's code makes of the nearest plan, if that is legal.
std::optional<Tiling> through_bank(const TilerCase& problem, const Tiling& tiling) {
    if (!consults_bank(problem) || tiling.walks(Walk::regions)) return std::nullopt;
    const Tiling result = tiling_from_bank(problem, plan_for_tiling(problem, tiling));
    return tiling_fault(problem, result) || unsafe_tiling_fault(problem, result) ? std::nullopt : std::optional(result);
}

class Search {
public:
    Search(const Baseline& baseline, const SearchOptions& options)
        : baseline_(baseline),
          vendors_(matmul_of(baseline.plan()).choice.tiling),
          problem_(matmul_of(baseline.plan()).launched()),
          options_(options),
          vendors_faults_(suspected_faults(problem_, vendors_).size()) {
        const double one_run = bound_of(vendors_).effort;
        budget_ =
            options.effort * std::max(min_runs * one_run, std::clamp(budget_in_runs * one_run, min_budget, max_budget));
    }

    SearchResult run() {
        seen_.insert(vendors_);
        result_.trials.push_back(baseline_.own_trial());
        spent_ = bound_of(vendors_).effort;
        visit(block_tilings(problem_, vendors_), share_for_blocks * budget_);
        // Best first, but a block is taken up again only with a tiling that is faster than its last.
        std::set<Tiling> expanded;
        std::map<KernelAndBlock, double> expanded_at;
        while (spent_ < budget_) {
            const auto next = std::ranges::find_if(result_.trials, [&](const Trial& trial) {
                const auto earlier = expanded_at.find(block_of(tiling_of(trial)));
                return !expanded.contains(tiling_of(trial)) &&
                       (earlier == expanded_at.end() || trial.duration_us < earlier->second);
            });
            if (next == result_.trials.end()) break;
            expanded.insert(tiling_of(*next));
            expanded_at[block_of(tiling_of(*next))] = next->duration_us;
            spent_ += cost_of_neighbours;
            visit(neighbours_of(problem_, tiling_of(*next)), budget_);
        }
        return std::move(result_);
    }

private:
    TimeBound bound_of(const Tiling& tiling) const { return time_bound(problem_, tiling, baseline_.options()); }

    /// A gain is not worth a suspected fault that the vendor's own choice avoids.
    bool adds_fault(const Tiling& tiling) const { return suspected_faults(problem_, tiling).size() > vendors_faults_; }

    std::vector<std::pair<TimeBound, Tiling>> by_promise(const std::vector<Tiling>& tilings) {
        std::vector<std::pair<TimeBound, Tiling>> queue;
        const auto offer = [&](const Tiling& tiling) {
            if (!adds_fault(tiling) && seen_.insert(tiling).second) queue.emplace_back(bound_of(tiling), tiling);
        };
        for (const Tiling& tiling : tilings) {
            std::optional<Tiling> banked = through_bank(problem_, tiling);
            if (banked && !bank_plan_for(problem_, *banked)) banked.reset();
            if (banked) offer(*banked);
            const bool bank_gives_it = banked && runs_alike(*banked, tiling);
            if (!options_.bank_only && !bank_gives_it) offer(tiling);
        }
        std::ranges::stable_sort(queue, {}, [](const auto& entry) {
            return weight_of_lower_bound * entry.first.min_us + entry.first.serial_us;
        });
        return queue;
    }

    void visit(const std::vector<Tiling>& tilings, double until_spent) {
        std::vector<Tiling> batch;
        double batch_effort = 0;
        for (const auto& [bound, tiling] : by_promise(tilings)) {
            double& min_us = result_.min_us.try_emplace({tiling.base_m, tiling.base_n}, bound.min_us).first->second;
            min_us = std::min(min_us, bound.min_us);
            if (bound.min_us >= result_.trials.front().duration_us) {
                ++result_.pruned;
            } else if (spent_ + batch_effort >= until_spent || bound.effort > max_share_of_a_trial * budget_) {
                ++result_.unvisited;
            } else {
                batch.push_back(tiling);
                batch_effort += bound.effort;
            }
            if (batch.size() < min_batch || batch_effort < budget_ / batches_in_budget) continue;
            simulate(std::exchange(batch, {}));
            batch_effort = 0;
        }
        simulate(batch);
    }

    void simulate(const std::vector<Tiling>& batch) {
        const double before = spent_;
        for (const Tiling& tiling : batch) spent_ += bound_of(tiling).effort;
        const Workers workers =
            for_part_of_progress(options_.workers, std::min(1.0, before / budget_), std::min(1.0, spent_ / budget_));
        std::vector<SharedPlan> plans;
        for (const Tiling& tiling : batch) {
            MatmulPlan plan = matmul_of(baseline_.plan());
            plan.choice.tiling = tiling;
            plan.choice.vendors = false;
            plans.push_back(std::make_shared<MatmulPlan>(std::move(plan)));
        }
        for (const Trial& trial : baseline_.trials(plans, workers)) {
            result_.trials.insert(std::ranges::upper_bound(result_.trials, trial.duration_us, {}, &Trial::duration_us),
                                  trial);
        }
    }

    const Baseline& baseline_;
    const Tiling& vendors_;
    TilerCase problem_;
    const SearchOptions& options_;
    std::size_t vendors_faults_;
    double budget_ = 0;
    double spent_ = 0;
    std::set<Tiling> seen_;
    SearchResult result_;
};

}  // namespace

SearchResult search_tilings(const Baseline& baseline, const SearchOptions& options) {
    return Search(baseline, options).run();
}

std::optional<TilerPlan> bank_plan_for(const TilerCase& problem, const Tiling& tiling) {
    const std::optional<Tiling> banked = through_bank(problem, tiling);
    return banked && runs_alike(*banked, tiling) ? std::optional(plan_for_tiling(problem, tiling)) : std::nullopt;
}

}  // namespace cubesim
