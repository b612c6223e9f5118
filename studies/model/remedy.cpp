#include "studies/model/remedy.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "kernels/quant_matmul/tilers/bank.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "studies/run/planning.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim {
namespace {

constexpr double min_remedy_gain_pct = 1;

/// The tilers do well on whole blocks of rows, so a split gives the first launch as many of those as there are.
std::set<Elements> first_rows_of_splits(Elements m) {
    std::set<Elements> firsts;
    for (const Elements block : {64, 128, 256, 512, 1024}) {
        if (m > block) firsts.insert(round_down(m - 1, block));
    }
    return firsts;
}

/// Sets other launches against the one that a layer makes by itself.
class RemedyJudge {
public:
    RemedyJudge(const Platform& platform, const LaunchCall& call, const TimingOptions& options)
        : call_(call),
          options_(options),
          plan_(matmul_plan_of(platform, call)),
          timing_(simulate_timing(plan_, options)) {}

    const MatmulPlan& plan() const { return plan_; }

    /// Each launch starts as the layer's own would, so the second of a split reads the weight again.
    Remedy judge(Remedy::Kind kind, const Platform& platform, const std::vector<Elements>& rows) const {
        Remedy remedy{.kind = kind, .rows = rows, .caveats = timing_caveats(plan_, timing_.traffic)};
        std::optional<double> error_us;
        for (const Elements m : rows) {
            LaunchCall part = call_;
            part.values.set(quant_matmul::m, m);
            const MatmulPlan plan = matmul_plan_of(platform, part);
            const Timing timing = simulate_timing(plan, options_);
            remedy.duration_us += timing.total_us();
            remedy.changes_bits =
                remedy.changes_bits || (plan.problem.per_token && scale_order_of(plan) != scale_order_of(plan_));
            std::ranges::move(timing_caveats(plan, timing.traffic), std::back_inserter(remedy.caveats));
            if (!error_us) error_us = error_of_difference_us(plan_, timing_, plan, timing);
        }
        remedy.gain_pct = 100 * (1 - remedy.duration_us / timing_.total_us());
        remedy.beyond_error = timing_.total_us() - remedy.duration_us > error_us;
        return remedy;
    }

private:
    static ScaleOrder scale_order_of(const MatmulPlan& plan) { return plan.choice.tiling.variant().scale_order; }

    LaunchCall call_;
    TimingOptions options_;
    MatmulPlan plan_;
    Timing timing_;
};

void keep_if_better(Remedy& best, Remedy other) {
    if (other.gain_pct >= min_remedy_gain_pct && other.gain_pct > best.gain_pct) best = std::move(other);
}

Remedy best_change_of_rows(const Platform& platform, const RemedyJudge& layer, const SearchOptions& options) {
    Remedy best;
    if (const std::optional<Padding> padding = best_padding(platform, Baseline(layer.plan(), options.timing), options))
        keep_if_better(best, layer.judge(Remedy::Kind::padding, platform, {padding->m}));
    const Elements m = layer.plan().problem.m;
    for (const Elements first : first_rows_of_splits(m))
        keep_if_better(best, layer.judge(Remedy::Kind::split, platform, {first, m - first}));
    return best;
}

/// The entry is searched for the layer with the most rows, and then timed on all.
void try_bank_entry(Remedies& remedies, const Platform& platform, const std::vector<RemedyJudge>& layers,
                    const SearchOptions& options) {
    const MatmulPlan& largest = layers.back().plan();
    if (!consults_bank(largest.launched())) return;
    const std::optional<BankCandidate> found = tune(platform, largest, options).bank;
    if (!found || found->gain_pct < min_remedy_gain_pct) return;

    const auto bank = std::make_shared<Bank>();
    bank->add_text(found->entry, "the new entry");
    Platform with_entry = platform;
    use_bank(with_entry, bank);
    std::vector<Remedy> banked;
    for (const RemedyJudge& layer : layers) {
        banked.push_back(layer.judge(Remedy::Kind::bank, with_entry, {layer.plan().problem.m}));
        if (banked.back().gain_pct < 0) return;
    }
    remedies.bank_entry = found->entry;
    for (std::size_t index = 0; index < layers.size(); ++index) keep_if_better(remedies.best[index], banked[index]);
}

}  // namespace

std::string_view name_of(Remedy::Kind kind) {
    constexpr std::array<std::string_view, 4> names{"none", "padding", "split", "bank"};
    return names.at(static_cast<std::size_t>(kind));
}

std::string Remedy::text() const {
    const std::string action =
        kind == Kind::bank
            ? "use the bank's entry"
            : fmt::format("{} {} rows", kind == Kind::padding ? "pad to" : "split into", fmt::join(rows, " + "));
    return fmt::format("{}{}{}", action, beyond_error ? "" : "; the gain is within our error",
                       changes_bits ? "; it can change the last bit" : "");
}

MatmulPlan matmul_plan_of(const Platform& platform, const LaunchCall& call) {
    return plan_matmul(platform, call_from_problem(problem_of(call.values)));
}

Remedies find_remedies(const Platform& platform, const std::vector<LaunchCall>& layers, const TimingOptions& timing,
                       double effort) {
    const SearchOptions alone{.timing = timing, .effort = effort, .bank_only = true, .workers = {1}};
    Remedies remedies;
    std::vector<RemedyJudge> judges;
    judges.reserve(layers.size());
    for (const LaunchCall& layer : layers)
        remedies.best.push_back(best_change_of_rows(platform, judges.emplace_back(platform, layer, timing), alone));
    try_bank_entry(remedies, platform, judges, alone);
    return remedies;
}

}  // namespace cubesim
