#include "studies/document.hpp"

#include "studies/correlate/correlate.hpp"
#include "studies/run/run_document.hpp"

namespace cubesim {
namespace {

Json error_json(const Comparison& comparison) {
    const std::optional<double> error = comparison.error();
    return error ? Json(*error) : Json();
}

Json correlated_row_json(const CorrelatedRow& row) {
    Json counters = Json::object();
    for (const auto& [key, counter] : row.counters)
        counters[key] = {
            {"measured", counter.measured}, {"simulated", counter.simulated}, {"error_pct", error_json(counter)}};
    Json fields{{"op", row.op},
                {"soc", row.soc},
                {"source", row.source},
                {"title", row.summary.title},
                {"problem", values_json(row.problem)},
                {"class", row.accuracy_class},
                {"kernel", row.summary.kernel}};
    for (const char* side : {"base_m", "base_n"}) {
        if (row.summary.tiling.contains(side)) fields[side] = row.summary.tiling[side];
    }
    fields.update({{"static_graph", row.timing.static_graph},
                   {"warm_code", row.timing.warm_code},
                   {"warm_weights", row.timing.warm_weights},
                   {"launches", row.launches},
                   {"measured_us", row.duration_us.measured},
                   {"simulated_us", row.duration_us.simulated},
                   {"interval_us", row.interval_us},
                   {"error_pct", error_json(row.duration_us)},
                   {"bound", row.bound},
                   {"counters", counters},
                   {"caveats", row.caveats}});
    return fields;
}

Json grouped_statistics_json(const ByName<ErrorStatistics>& groups) {
    Json fields = Json::object();
    for (const auto& [name, statistics] : groups) fields[name] = statistics_json(statistics);
    return fields;
}

}  // namespace

Json correlation_document(const Correlation& correlation) {
    Json skipped = Json::array();
    for (const auto& [reason, entry] : correlation.skipped.by_reason()) {
        skipped.push_back({{"reason", reason},
                           {"launches", entry.launches},
                           {"unreadable", entry.why == SkippedLaunches::Why::unreadable}});
    }
    Json rows = Json::array();
    for (const CorrelatedRow& row : correlation.rows) rows.push_back(correlated_row_json(row));
    const std::filesystem::path& file = correlation.file;
    Json document = new_document("correlate");
    document.update({{"file", (file.has_filename() ? file : file.parent_path()).filename().string()},
                     {"notes", correlation.notes},
                     {"warnings", correlation.warnings},
                     {"other_operators", correlation.other_operators},
                     {"skipped", skipped},
                     {"rows", rows},
                     {"error", statistics_json(correlation.error)},
                     {"within_interval", correlation.within_interval},
                     {"error_by_operator", grouped_statistics_json(correlation.error_by_operator)},
                     {"error_by_class", grouped_statistics_json(correlation.error_by_class)},
                     {"error_by_counter", grouped_statistics_json(correlation.error_by_counter)}});
    return document;
}

}  // namespace cubesim
