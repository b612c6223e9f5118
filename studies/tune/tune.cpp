#include "studies/tune/tune.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/files/output_files.hpp"
#include "base/numbers/float_environment.hpp"
#include "kernels/quant_matmul/retile.hpp"
#include "kernels/quant_matmul/tilers/vendor_tiling.hpp"
#include "studies/run/confidence.hpp"
#include "studies/run/job.hpp"
#include "studies/tune/padding.hpp"

namespace cubesim {
namespace {

constexpr std::size_t most_listed_candidates = 50;
constexpr double most_effort = 1000;

class TuneReport {
public:
    TuneReport(const Job& job, const SearchResult& result, const TimingOptions& timing)
        : job_(job),
          problem_(job.launched()),
          trials_(result.trials),
          timing_(timing),
          vendor_(*std::ranges::find(trials_, job.choice.tiling, &Trial::tiling)) {}

    double vendor_us() const { return vendor_.duration_us; }

    Json document(const std::optional<Padding>& padding) const {
        Json document = job_document("tune", job_);
        document.update({{"vendor", candidate(vendor_)},
                         {"best", candidate(trials_.front())},
                         {"candidates", candidates()},
                         {"blocks", blocks()},
                         {"padding", nullptr},
                         {"bank", nullptr},
                         {"typical_error_pct", error_pct()}});
        if (padding)
            document["padding"] = {
                {"m", padding->m}, {"duration_us", padding->duration_us}, {"gain_pct", gain_pct(padding->duration_us)}};
        const Trial* banked = best_for_bank();
        if (banked != nullptr) {
            document["bank"] = candidate(*banked);
            document["bank"].update({{"file_name", bank_file_name(job_.soc)},
                                     {"entry", bank_entry(problem_, *bank_plan_for(problem_, banked->tiling))}});
        }
        document["advice"] = advice(banked, padding);
        document["caveats"] = caveats(banked, padding);
        return document;
    }

private:
    double gain_pct(double duration_us) const { return 100 * (1 - duration_us / vendor_.duration_us); }
    double error_pct() const { return accuracy_class_of(job_.problem, job_.soc).error_pct; }

    bool changes_bits(const Tiling& tiling) const {
        return tiling.variant().scale_order != vendor_.tiling.variant().scale_order;
    }

    Json summary(const Trial& trial) const {
        const Tiling& tiling = trial.tiling;
        return {{"duration_us", trial.duration_us},
                {"gain_pct", gain_pct(trial.duration_us)},
                {"bound", trial.bound},
                {"kernel", name_of(tiling.kernel)},
                {"base_m", tiling.base_m},
                {"base_n", tiling.base_n},
                {"base_k", tiling.base_k},
                {"used_cores", tiling.used_cores}};
    }

    Json candidate(const Trial& trial) const {
        Json entry = summary(trial);
        entry.update({{"changes_bits", changes_bits(trial.tiling)},
                      {"tile", to_text(changes_between(problem_, vendor_.tiling, trial.tiling))}});
        return entry;
    }

    /// The fastest of each kernel and block.
    std::vector<const Trial*> leaders() const {
        std::vector<const Trial*> firsts;
        std::set<KernelAndBlock> seen;
        for (const Trial& trial : trials_) {
            if (seen.insert(block_of(trial.tiling)).second) firsts.push_back(&trial);
        }
        return firsts;
    }

    Json candidates() const {
        Json list = Json::array();
        for (const Trial* trial : leaders()) {
            if (list.size() < most_listed_candidates) list.push_back(candidate(*trial));
        }
        return list;
    }

    Json blocks() const {
        Json list = Json::array();
        for (const Trial* trial : leaders()) list.push_back(summary(*trial));
        return list;
    }

    const Trial* best_for_bank() const {
        const auto found = std::ranges::find_if(
            trials_, [&](const Trial& trial) { return bank_plan_for(problem_, trial.tiling).has_value(); });
        return found == trials_.end() || found->duration_us > vendor_.duration_us ? nullptr : &*found;
    }

    std::vector<std::string> advice(const Trial* banked, const std::optional<Padding>& padding) const {
        std::vector<std::string> lines;
        if (banked != nullptr && banked->duration_us < vendor_.duration_us) {
            lines.push_back(
                fmt::format("A knowledge bank entry saves {:.1f}%: write it with --emit-bank, and put it in "
                            "$TUNE_BANK_PATH/{}/unified_bank/{}.",
                            gain_pct(banked->duration_us), job_.soc.base, bank_file_name(job_.soc)));
        } else if (consults_bank(problem_)) {
            lines.emplace_back("No tiling that a knowledge bank can give is faster than the vendor's.");
        } else {
            lines.push_back(fmt::format("A knowledge bank cannot apply: the {} tiler decides before one is consulted.",
                                        name_of(job_.choice.path)));
        }
        lines.push_back(padding ? fmt::format("Padding x1 to m = {} saves {:.1f}% with the vendor's own tiler.",
                                              padding->m, gain_pct(padding->duration_us))
                                : "Padding m by up to 10% gains nothing.");
        return lines;
    }

    std::vector<std::string> caveats(const Trial* banked, const std::optional<Padding>& padding) const {
        Job winner = job_;
        winner.choice.tiling = trials_.front().tiling;
        winner.choice.vendors = winner.choice.tiling == job_.choice.tiling;
        std::vector<std::string> lines = timing_caveats(winner, timing_, simulate_timing(winner, timing_).traffic);
        const auto judge = [&](std::string_view what, double duration_us, const Tiling& tiling) {
            if (duration_us < vendor_.duration_us && gain_pct(duration_us) < error_pct()) {
                lines.push_back(fmt::format("the gain of {}, {:.1f}%, is within our error of {}% for such problems",
                                            what, gain_pct(duration_us), error_pct()));
            }
            if (changes_bits(tiling))
                lines.push_back(
                    fmt::format("{} changes output bits: its kernel multiplies the scales in the other order", what));
        };
        judge("the best tiling", trials_.front().duration_us, trials_.front().tiling);
        if (banked != nullptr && banked != &trials_.front())
            judge("the bank entry", banked->duration_us, banked->tiling);
        if (padding) judge("the padding", padding->duration_us, padding->tiling);
        return lines;
    }

    const Job& job_;
    TilerCase problem_;
    const std::vector<Trial>& trials_;
    TimingOptions timing_;
    const Trial& vendor_;
};

}  // namespace

Json tune(const Request& request, const TuneOptions& options) {
    const DefaultFloatEnvironment environment;
    if (std::isnan(options.effort) || options.effort <= 0 || options.effort > most_effort)
        throw InputError("effort must be above 0 and at most {}", most_effort);
    if (!request.tile.empty()) throw InputError("tune starts from the vendor's tiling, and takes no tile");
    if (std::filesystem::is_regular_file(options.emit_bank))
        Bank().add_file(options.emit_bank);  // fails now, not after the search
    const Platform platform = platform_of(request);
    const Job job = make_job(platform, call_for(problem_of(request)));
    SearchOptions search{request.timing, options.effort, !options.emit_bank.empty() && consults_bank(job.launched()),
                         options.workers};
    const SearchResult result = search_tilings(job, search);
    const TuneReport report(job, result, request.timing);
    if (options.workers.progress) search.workers.progress = [&](double /*share*/) { options.workers.progress(1); };
    Json document = report.document(best_padding(platform, job, report.vendor_us(), search));
    document["search"] = {
        {"simulated", result.trials.size()}, {"pruned", result.pruned}, {"unvisited", result.unvisited}};
    document["lower_bounds"] = Json::array();
    for (const auto& [block, least_us] : result.least_us)
        document["lower_bounds"].push_back({{"base_m", block.first}, {"base_n", block.second}, {"least_us", least_us}});
    if (!options.emit_bank.empty() && !document["bank"].is_null()) {
        replace_file(options.emit_bank, bank_with(options.emit_bank, document["bank"]["entry"]));
        document["bank_file"] = options.emit_bank.string();
    } else if (!options.emit_bank.empty()) {
        document["warnings"].push_back("no bank was written, since no entry would help");
    }
    return document;
}

}  // namespace cubesim
