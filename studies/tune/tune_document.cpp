// The JSON of `tune`.
#include "kernels/quant_matmul/tilers/bank.hpp"
#include "studies/run/run_document.hpp"
#include "studies/tune/tune.hpp"

namespace cubesim {
namespace {

Json gain_json(const Trial& trial) {
    return {{"duration_us", trial.duration_us},
            {"interval_us", trial.interval},
            {"gain_pct", trial.gain_pct},
            {"gain_error_pct", trial.gain_error_pct},
            {"beyond_error", trial.gain_is_beyond_error()}};
}

Json trial_json(const Trial& trial) {
    const Tiling& tiling = trial.tiling;
    Json entry = gain_json(trial);
    entry.update({{"bound", trial.bound},
                  {"kernel", name_of(tiling.kernel)},
                  {"base_m", tiling.base_m},
                  {"base_n", tiling.base_n},
                  {"base_k", tiling.base_k},
                  {"used_cores", tiling.used_cores}});
    return entry;
}

Json candidate_json(const Candidate& candidate) {
    Json entry = trial_json(candidate);
    entry.update({{"changes_bits", candidate.changes_bits}, {"tile", candidate.tile}, {"caveats", candidate.caveats}});
    return entry;
}

}  // namespace

Json tune_document(const Tuning& tuning) {
    const MatmulPlan& plan = tuning.plan;
    const SearchResult& search = tuning.search;
    Json document = plan_document("tune", plan, LoadedPlan{std::make_shared<MatmulPlan>(plan)}.warnings());
    document.update(
        {{"vendor", candidate_json(tuning.vendor)},
         {"best", candidate_json(tuning.best())},
         {"candidates", Json::array()},
         {"blocks", Json::array()},
         {"padding", nullptr},
         {"bank", nullptr},
         {"typical_error_pct", plan.accuracy_class().error_pct},
         {"advice", tuning.advice()},
         {"caveats", tuning.caveats()},
         {"search", {{"simulated", search.trials.size()}, {"pruned", search.pruned}, {"unvisited", search.unvisited}}},
         {"lower_bounds", Json::array()}});
    for (const Candidate& candidate : tuning.candidates) document["candidates"].push_back(candidate_json(candidate));
    for (const Trial& trial : tuning.leaders) document["blocks"].push_back(trial_json(trial));
    for (const auto& [block, min_us] : search.min_us)
        document["lower_bounds"].push_back({{"base_m", block.first}, {"base_n", block.second}, {"least_us", min_us}});
    if (tuning.padding) {
        document["padding"] = gain_json(*tuning.padding);
        document["padding"]["m"] = tuning.padding->m;
    }
    if (tuning.bank) {
        document["bank"] = candidate_json(*tuning.bank);
        document["bank"].update({{"file_name", bank_file_name(plan.soc)}, {"entry", tuning.bank->entry}});
    }
    if (!tuning.bank_file.empty()) document["bank_file"] = tuning.bank_file.string();
    return document;
}

}  // namespace cubesim
