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
    const Summary summary = trial.plan->summary();
    Json entry = gain_json(trial);
    entry.update({{"bound", trial.bound}, {"kernel", summary.kernel}});
    for (const char* side : {"base_m", "base_n", "base_k"}) {
        if (summary.tiling.contains(side)) entry[side] = summary.tiling[side];
    }
    entry["used_cores"] = summary.cores;
    return entry;
}

Json candidate_json(const Candidate& candidate) {
    Json entry = trial_json(candidate);
    entry.update({{"changes_bits", candidate.changes_bits}, {"tile", candidate.tile}, {"caveats", candidate.caveats}});
    return entry;
}

Json ranked_remedy_json(const Remedy& remedy) {
    return {{"kind", name_of(remedy.kind)},
            {"action", remedy.action},
            {"replay", remedy.replay},
            {"rows", remedy.rows},
            {"duration_us", remedy.duration_us},
            {"interval_us", remedy.interval},
            {"gain_pct", remedy.gain_pct},
            {"beyond_error", remedy.beyond_error},
            {"changes_bits", remedy.changes_bits}};
}

Json tuning_json(const Tuning& tuning, const Tunings& all) {
    const Plan& plan = tuning.plan();
    const SearchResult search = tuning.search.value_or(SearchResult{});
    Json document = plan_document("tune", plan, all.is_range ? std::vector<std::string>{} : all.warnings);
    document.update(
        {{"vendor", candidate_json(tuning.vendor)},
         {"best", candidate_json(tuning.best())},
         {"remedies", Json::array()},
         {"candidates", Json::array()},
         {"blocks", Json::array()},
         {"padding", nullptr},
         {"bank", nullptr},
         {"typical_error_pct", plan.accuracy_class().error_pct},
         {"advice", tuning.advice()},
         {"caveats", tuning.caveats(!all.bank_file.empty())},
         {"search", {{"simulated", tuning.simulated}, {"pruned", search.pruned}, {"unvisited", search.unvisited}}},
         {"lower_bounds", Json::array()}});
    for (const Remedy& remedy : tuning.remedies) document["remedies"].push_back(ranked_remedy_json(remedy));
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
    return document;
}

Json range_json(const Tunings& tunings) {
    const Plan& first = tunings.by_size.front().plan();
    Json document = new_document("tune_range");
    document.update({{"soc", first.soc.name},
                     {"op", first.operator_name},
                     {"warnings", tunings.warnings},
                     {"bank_entries", tunings.bank_entries}});
    for (const Tuning& tuning : tunings.by_size) document["tunings"].push_back(tuning_json(tuning, tunings));
    return document;
}

}  // namespace

Json tune_document(const Tunings& tunings) {
    Json document = tunings.is_range ? range_json(tunings) : tuning_json(tunings.by_size.front(), tunings);
    if (!tunings.bank_file.empty()) document["bank_file"] = tunings.bank_file.string();
    return document;
}

}  // namespace cubesim
