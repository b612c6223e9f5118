#include "studies/tune/tune.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "studies/run/planning.hpp"
#include "studies/tune/descent.hpp"

namespace cubesim {
namespace {

constexpr std::size_t max_listed_candidates = 50;
constexpr std::size_t max_tuned_sizes = 1024;

/// With more sizes than this, each gets a share of their effort.
constexpr double sizes_at_full_effort = 4;
constexpr double min_effort_share = 0.02;

Candidate matmul_candidate(const MatmulPlan& vendors, const Trial& trial) {
    return {trial, to_text(changes_between(vendors.launched(), vendors.choice.tiling, tiling_of(trial))),
            differ_in_bits(vendors, *trial.plan)};
}

std::optional<BankCandidate> best_for_bank(const MatmulPlan& vendors, const std::vector<Trial>& trials) {
    const TilerCase problem = vendors.launched();
    for (const Trial& trial : trials) {
        if (trial.gain_pct < 0) break;
        if (const std::optional<TilerPlan> plan = bank_plan_for(problem, tiling_of(trial)))
            return BankCandidate{matmul_candidate(vendors, trial), bank_entry(problem, *plan)};
    }
    return std::nullopt;
}

Tuning tune_by_descent(const Request& request, const Platform& platform, const Baseline& baseline,
                       const SearchOptions& options) {
    Tuning tuning{{baseline.own_trial()}, descend(request, platform, baseline, options)};
    tuning.simulated = std::ssize(tuning.candidates);
    if (tuning.candidates.size() > max_listed_candidates) tuning.candidates.resize(max_listed_candidates);
    std::map<std::string_view, bool> by_kernel;
    for (Candidate& candidate : tuning.candidates) {
        const auto [known, is_new] = by_kernel.try_emplace(candidate.plan->summary().kernel);
        if (is_new) known->second = differ_in_bits(baseline.plan(), *candidate.plan);
        candidate.changes_bits = known->second;
    }
    return tuning;
}

Tuning tune_one(const Request& request, const Platform& platform, const RemedyJudge& call, SearchOptions options) {
    const Baseline& baseline = call.baseline();
    if (request.op != &quant_matmul_operator()) return tune_by_descent(request, platform, baseline, options);
    options.bank_only = options.bank_only && consults_bank(matmul_of(baseline.plan()).launched());
    Tuning tuning = tune_matmul(baseline, options);
    options.workers = for_part_of_progress(options.workers, 1, 1);
    tuning.padding = best_padding(platform, baseline, options);
    return tuning;
}

/// Sizes that a bank looks up alike get one entry, the best of theirs for all of them. Returns the entries.
std::vector<std::string> share_bank_entries(std::vector<Tuning>& tunings, const std::deque<RemedyJudge>& calls) {
    std::map<std::string, std::vector<std::size_t>> siblings;
    for (std::size_t size = 0; size < tunings.size(); ++size) {
        const Plan& plan = tunings[size].plan();
        if (tunings[size].search && consults_bank(matmul_of(plan).launched())) siblings[bank_key(plan)].push_back(size);
    }
    std::vector<std::string> chosen;
    for (const auto& [key, sizes] : siblings) {
        std::vector<const RemedyJudge*> matmuls;
        std::vector<std::string> entries;
        for (const std::size_t size : sizes) {
            matmuls.push_back(&calls[size]);
            if (tunings[size].bank) add_once(entries, tunings[size].bank->entry);
        }
        const std::string entry =
            sizes.size() == 1 && !entries.empty() ? entries.front() : best_shared_entry(matmuls, entries);
        if (!entry.empty()) chosen.push_back(entry);
        for (const std::size_t size : sizes) {
            std::optional<BankCandidate>& bank = tunings[size].bank;
            if (entry.empty()) bank.reset();
            if (entry.empty() || (bank && bank->entry == entry)) continue;
            const Baseline& baseline = calls[size].baseline();
            const Trial trial = baseline.trials({calls[size].plan_with_bank_entry(entry)}, {1}).front();
            bank = {matmul_candidate(matmul_of(baseline.plan()), trial), entry};
        }
    }
    return chosen;
}

std::vector<Remedy> ranked_remedies(const Tuning& tuning, const RemedyJudge& call) {
    std::vector<Remedy> remedies = call.callers_remedies();
    if (tuning.padding) remedies.push_back(call.padding(tuning.padding->m));
    if (tuning.bank) remedies.push_back(call.bank_entry(tuning.bank->entry));
    if (!tuning.bank || tuning.best().duration_us < tuning.bank->duration_us)
        remedies.push_back(call.tiling(tuning.best()));
    std::erase_if(remedies, [](const Remedy& remedy) { return remedy.gain_pct < min_remedy_gain_pct; });
    std::ranges::stable_sort(remedies, {}, &Remedy::duration_us);
    return remedies;
}

void require_tunable(const Request& request, const TuneOptions& options) {
    require_valid_effort(options.effort);
    if (!request.tile.empty()) throw InputError("tune starts from the vendor's tiling, and takes no tile");
    require_own_fields(request);
    if (options.sizes.size() > max_tuned_sizes)
        throw InputError("tune takes at most {} values of m, not {}", max_tuned_sizes, options.sizes.size());
    if (options.emit_bank.empty()) return;
    if (request.op != &quant_matmul_operator())
        throw InputError("only quant_matmul has a knowledge bank, so {} takes no --emit-bank", request.op->name());
    if (std::filesystem::is_regular_file(options.emit_bank))
        Bank().add_file(options.emit_bank);  // fails now, not after the search
}

}  // namespace

const Remedy* Tuning::best_single_step() const {
    const auto found = std::ranges::find_if(remedies, [](const Remedy& remedy) {
        return remedy.kind != Remedy::Kind::tiling && remedy.kind != Remedy::Kind::static_graph_and_prefetch;
    });
    return found == remedies.end() ? nullptr : &*found;
}

std::vector<std::string> Tuning::advice() const {
    std::vector<std::string> lines;
    if (const Remedy* callers = best_single_step()) {
        lines.push_back(fmt::format("The best single step with the vendor's kernel is to {}, which saves {:.1f}%.",
                                    callers->action, callers->gain_pct));
    } else {
        lines.emplace_back("Nothing that a caller controls saves 1%.");
    }
    if (!search) return lines;

    const MatmulPlan& matmul = matmul_of(plan());
    if (bank && bank->gain_pct > 0) {
        lines.push_back(
            fmt::format("A knowledge bank entry saves {:.1f}%: write it with --emit-bank, and put it in "
                        "$TUNE_BANK_PATH/{}/unified_bank/{}.",
                        bank->gain_pct, matmul.soc.base, bank_file_name(matmul.soc)));
    } else if (consults_bank(matmul.launched())) {
        lines.emplace_back("No tiling that a knowledge bank can give is faster than the vendor's.");
    } else {
        lines.push_back(fmt::format("A knowledge bank cannot apply: the {} tiler decides before one is consulted.",
                                    name_of(matmul.choice.path)));
    }
    lines.push_back(padding ? fmt::format("Padding x1 to m = {} saves {:.1f}% with the vendor's own tiler.", padding->m,
                                          padding->gain_pct)
                            : "Padding m by up to 10% gains nothing.");
    return lines;
}

std::vector<std::string> Tuning::caveats(bool wrote_bank) const {
    std::vector<std::string> lines = vendor.caveats;
    if (!lines.empty() && best().gain_pct > 0)
        lines.emplace_back("that applies to the vendor's time, and so to every gain that is measured against it");
    const auto judge = [&](std::string_view what, const Trial& trial, bool changes_bits) {
        for (const std::string& caveat : trial.caveats) add_once(lines, caveat);
        if (trial.gain_pct > 0 && !trial.gain_is_beyond_error()) {
            lines.push_back(fmt::format("the gain of {}, {:.1f}%, is within our error of {:.1f}% for that difference",
                                        what, trial.gain_pct, trial.gain_error_pct));
        }
        if (changes_bits)
            lines.push_back(fmt::format("{} changes output bits: its kernel rounds in another order", what));
    };
    judge("the best tiling", best(), best().changes_bits);
    if (bank && bank->tile != best().tile) judge("the bank entry", *bank, bank->changes_bits);
    if (padding) judge("the padding", *padding, differ_in_bits(plan(), *padding->plan));
    for (const Remedy& remedy : remedies) {
        for (const std::string& caveat : remedy.caveats) add_once(lines, caveat);
    }
    if (std::ranges::count(remedies, Remedy::Kind::prefetch, &Remedy::kind) > 0)
        lines.emplace_back("a prefetch gains only if it runs beside earlier work that leaves DRAM idle");
    if (bank && (bank->gain_pct > 0 || wrote_bank))
        lines.emplace_back("no CANN has been seen to read a bank that cubesim wrote, so profile the device to confirm");
    return lines;
}

Tuning tune_matmul(const Baseline& baseline, const SearchOptions& options) {
    const DefaultFloatEnvironment environment;
    const MatmulPlan& vendors = matmul_of(baseline.plan());
    SearchResult search = search_tilings(baseline, options);
    Tuning tuning{.vendor = matmul_candidate(vendors, baseline.own_trial()), .simulated = std::ssize(search.trials)};
    std::set<KernelAndBlock> seen;
    for (const Trial& trial : search.trials) {
        if (!seen.insert(block_of(tiling_of(trial))).second) continue;
        tuning.leaders.push_back(trial);
        if (tuning.candidates.size() < max_listed_candidates)
            tuning.candidates.push_back(matmul_candidate(vendors, trial));
    }
    tuning.bank = best_for_bank(vendors, search.trials);
    search.trials.clear();
    tuning.search = std::move(search);
    return tuning;
}

Tunings tune(const Request& request, const TuneOptions& options) {
    require_tunable(request, options);
    const DefaultFloatEnvironment environment;
    const Platform platform = platform_of(request);
    std::vector<Request> requests(std::max<std::size_t>(options.sizes.size(), 1), request);
    for (std::size_t size = 0; size < options.sizes.size(); ++size)
        requests[size].call.set(quant_matmul::m, options.sizes[size]);
    std::deque<RemedyJudge> calls;
    for (const Request& each : requests) calls.emplace_back(platform, *each.op, each.call, each.timing);

    Tunings found{.is_range = !options.sizes.empty()};
    const double sizes = std::ssize(requests);
    const double effort = options.effort * std::clamp(sizes_at_full_effort / sizes, min_effort_share, 1.0);
    for (std::size_t size = 0; size < requests.size(); ++size) {
        const Workers workers = for_part_of_progress(options.workers, size / sizes, (size + 1) / sizes);
        found.by_size.push_back(
            tune_one(requests[size], platform, calls[size], {effort, !options.emit_bank.empty(), workers}));
        for (const std::string& warning : LoadedPlan{found.by_size.back().vendor.plan}.warnings())
            add_once(found.warnings, warning);
    }
    found.bank_entries = share_bank_entries(found.by_size, calls);
    for (std::size_t size = 0; size < requests.size(); ++size)
        found.by_size[size].remedies = ranked_remedies(found.by_size[size], calls[size]);

    if (options.emit_bank.empty()) return found;
    if (found.bank_entries.empty()) {
        found.warnings.emplace_back("no bank was written, since no entry would help");
    } else {
        add_to_bank(options.emit_bank, found.bank_entries);
        found.bank_file = options.emit_bank;
    }
    return found;
}

}  // namespace cubesim
