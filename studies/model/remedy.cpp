#include "studies/model/remedy.hpp"

#include <deque>

#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim {

Remedies find_remedies(const Platform& platform, const std::vector<LaunchCall>& layers, const TimingOptions& timing,
                       double effort) {
    const SearchOptions alone{.effort = effort, .bank_only = true, .workers = {1}};
    std::deque<RemedyJudge> judges;
    std::vector<const RemedyJudge*> matmuls;
    matmuls.reserve(layers.size());
    for (const LaunchCall& layer : layers)
        matmuls.push_back(&judges.emplace_back(platform, quant_matmul_operator(), layer.values, timing));

    // The entry is searched for the layer with the most rows, and then timed on all.
    Remedies remedies;
    if (const Baseline& largest = judges.back().baseline(); consults_bank(matmul_of(largest.plan()).launched())) {
        const std::optional<BankCandidate> found = tune_matmul(largest, alone).bank;
        if (found && found->gain_pct >= min_remedy_gain_pct)
            remedies.bank_entry = best_shared_entry(matmuls, {found->entry});
    }
    for (const RemedyJudge& layer : judges) {
        std::optional<Remedy> best;
        if (const std::optional<PaddedCall> padding = best_padding(platform, layer.baseline(), alone))
            keep_if_better(best, layer.padding(padding->m));
        keep_if_better(best, layer.best_split().value_or(Remedy{}));
        if (!remedies.bank_entry.empty()) keep_if_better(best, layer.bank_entry(remedies.bank_entry));
        remedies.best.push_back(best.value_or(Remedy{}));
    }
    return remedies;
}

}  // namespace cubesim
