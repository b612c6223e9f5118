#include "studies/tune/tune.hpp"

#include <set>

#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "studies/run/planning.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_listed_candidates = 50;

bool changes_bits(const MatmulPlan& vendors, const Tiling& tiling) {
    return tiling.variant().scale_order != vendors.choice.tiling.variant().scale_order;
}

Candidate candidate_of(const MatmulPlan& vendors, const Trial& trial) {
    return {trial, to_text(changes_between(vendors.launched(), vendors.choice.tiling, trial.tiling)),
            changes_bits(vendors, trial.tiling)};
}

std::optional<BankCandidate> best_for_bank(const MatmulPlan& vendors, const std::vector<Trial>& trials) {
    const TilerCase problem = vendors.launched();
    for (const Trial& trial : trials) {
        if (trial.gain_pct < 0) break;
        if (const std::optional<TilerPlan> plan = bank_plan_for(problem, trial.tiling))
            return BankCandidate{candidate_of(vendors, trial), bank_entry(problem, *plan)};
    }
    return std::nullopt;
}

}  // namespace

std::vector<std::string> Tuning::advice() const {
    std::vector<std::string> lines;
    if (bank && bank->gain_pct > 0) {
        lines.push_back(
            fmt::format("A knowledge bank entry saves {:.1f}%: write it with --emit-bank, and put it in "
                        "$TUNE_BANK_PATH/{}/unified_bank/{}.",
                        bank->gain_pct, plan.soc.base, bank_file_name(plan.soc)));
    } else if (consults_bank(plan.launched())) {
        lines.emplace_back("No tiling that a knowledge bank can give is faster than the vendor's.");
    } else {
        lines.push_back(fmt::format("A knowledge bank cannot apply: the {} tiler decides before one is consulted.",
                                    name_of(plan.choice.path)));
    }
    lines.push_back(padding ? fmt::format("Padding x1 to m = {} saves {:.1f}% with the vendor's own tiler.", padding->m,
                                          padding->gain_pct)
                            : "Padding m by up to 10% gains nothing.");
    return lines;
}

std::vector<std::string> Tuning::caveats() const {
    std::vector<std::string> lines = vendor.caveats;
    if (!lines.empty() && best().gain_pct > 0)
        lines.emplace_back("that applies to the vendor's time, and so to every gain that is measured against it");
    const auto judge = [&](std::string_view what, const Trial& trial) {
        for (const std::string& caveat : trial.caveats) add_once(lines, caveat);
        if (trial.gain_pct > 0 && !trial.gain_is_beyond_error()) {
            lines.push_back(fmt::format("the gain of {}, {:.1f}%, is within our error of {:.1f}% for that difference",
                                        what, trial.gain_pct, trial.gain_error_pct));
        }
        if (changes_bits(plan, trial.tiling))
            lines.push_back(
                fmt::format("{} changes output bits: its kernel multiplies the scales in the other order", what));
    };
    judge("the best tiling", best());
    if (bank && bank->tiling != best().tiling) judge("the bank entry", *bank);
    if (padding) judge("the padding", *padding);
    if (bank && (bank->gain_pct > 0 || !bank_file.empty()))
        lines.emplace_back("no CANN has been seen to read a bank that cubesim wrote, so profile the device to confirm");
    return lines;
}

Tuning tune(const Platform& platform, const MatmulPlan& vendors, const SearchOptions& options) {
    const DefaultFloatEnvironment environment;
    const Baseline baseline(vendors, options.timing);
    Tuning tuning{vendors, search_tilings(baseline, options), candidate_of(vendors, baseline.own_trial())};
    std::set<KernelAndBlock> seen;
    for (const Trial& trial : tuning.search.trials) {
        if (!seen.insert(block_of(trial.tiling)).second) continue;
        tuning.leaders.push_back(trial);
        if (tuning.candidates.size() < max_listed_candidates) tuning.candidates.push_back(candidate_of(vendors, trial));
    }
    tuning.bank = best_for_bank(vendors, tuning.search.trials);

    SearchOptions after_search = options;
    if (options.workers.progress)
        after_search.workers.progress = [&](double /*share*/) { options.workers.progress(1); };
    tuning.padding = best_padding(platform, baseline, after_search);
    return tuning;
}

Tuning tune(const Request& request, const TuneOptions& options) {
    require_valid_effort(options.effort);
    if (request.op != &quant_matmul_operator()) throw InputError("tune searches only the tilings of quant_matmul");
    if (!request.tile.empty()) throw InputError("tune starts from the vendor's tiling, and takes no tile");
    require_own_fields(request);
    if (std::filesystem::is_regular_file(options.emit_bank))
        Bank().add_file(options.emit_bank);  // fails now, not after the search
    const Platform platform = platform_of(request);
    const MatmulPlan vendors = plan_matmul(platform, call_from_problem(problem_of(request.call)));
    const bool emits = !options.emit_bank.empty();
    Tuning tuning = tune(platform, vendors,
                         {request.timing, options.effort, emits && consults_bank(vendors.launched()), options.workers});
    if (emits && tuning.bank) {
        add_to_bank(options.emit_bank, {tuning.bank->entry});
        tuning.bank_file = options.emit_bank;
    } else if (emits) {
        tuning.plan.warnings.emplace_back("no bank was written, since no entry would help");
    }
    return tuning;
}

}  // namespace cubesim
