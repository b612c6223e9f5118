#include <algorithm>

#include "base/files/output_files.hpp"
#include "base/host/workers.hpp"
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "studies/model/model.hpp"
#include "studies/tune/search.hpp"

namespace cubesim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remedy, kind, action, rows, duration_us, gain_pct, beyond_error, changes_bits,
                                   caveats)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remedies, best, bank_entry)

namespace {

/// With more searches than this, each gets a share of their effort.
constexpr double searches_at_full_effort = 12;
constexpr double min_search_effort = 0.1;

/// Matmuls that one entry of a bank would match, since an entry holds for a range of m.
struct SiblingLayers {
    const Platform* platform = nullptr;
    std::vector<LaunchCall> calls;  ///< by rising m
};

std::vector<SiblingLayers> sibling_layers(const LaunchesByCall& launches) {
    std::map<std::pair<const Platform*, std::string>, SiblingLayers> by_entry;
    for (const auto& [placed, same] : launches) {
        const auto& [platform, call] = placed;
        if (call.op != quant_matmul_operator().name() || !same.front()->time.error.empty()) continue;
        const Operator& op = quant_matmul_operator();
        SiblingLayers& siblings =
            by_entry[{platform, bank_key(*op.plan(*platform, op.call_from_fields(call.values), {}))}];
        siblings.platform = platform;
        siblings.calls.push_back(call);
    }
    std::vector<SiblingLayers> all;
    for (auto& [entry, siblings] : by_entry) {
        std::ranges::stable_sort(siblings.calls, {},
                                 [](const LaunchCall& call) { return call.values.at(quant_matmul::m); });
        all.push_back(std::move(siblings));
    }
    return all;
}

}  // namespace

void require_valid_tuning(const ModelOptions& options) {
    if (!options.timing) throw InputError("tuning needs times, so it cannot go with --no-timing");
    require_valid_effort(options.effort);
    if (options.emit_bank.empty()) return;
    if (options.platforms.size() > 1)
        throw InputError("a knowledge bank belongs to one chip: give one --soc with --emit-bank");
    require_writable(options.emit_bank);
    if (std::filesystem::is_regular_file(options.emit_bank)) Bank().add_file(options.emit_bank);
}

std::vector<std::string> tune_launches(const LaunchesByCall& launches, const ModelOptions& options,
                                       const Workers& workers) {
    const std::vector<SiblingLayers> all = sibling_layers(launches);
    const double share = std::clamp(searches_at_full_effort / std::max<double>(all.size(), 1), min_search_effort, 1.0);
    const std::vector<Remedies> found = map_packed(workers, all, [&](const SiblingLayers& siblings) {
        return find_remedies(*siblings.platform, siblings.calls, *options.timing, options.effort * share);
    });
    std::vector<std::string> entries;
    for (std::size_t group = 0; group < all.size(); ++group) {
        if (!found[group].bank_entry.empty()) entries.push_back(found[group].bank_entry);
        for (auto remedy = found[group].best.begin(); const LaunchCall& call : all[group].calls) {
            for (ModelLaunch* launch : launches.at({all[group].platform, call})) launch->remedy = *remedy;
            ++remedy;
        }
    }
    return entries;
}

}  // namespace cubesim
