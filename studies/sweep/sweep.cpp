#include "studies/sweep/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "studies/cliffs.hpp"
#include "studies/run/planning.hpp"
#include "studies/run/run.hpp"

namespace cubesim {
namespace {

constexpr std::array block_sides{"base_m", "base_n", "base_k"};
constexpr std::array timing_columns{"used_cores",      "duration_us",     "tops",  "gb_s",     "bound",
                                    "cliff",           "caveats",         "error", "total_us", "conversions",
                                    "interval_low_us", "interval_high_us"};
constexpr std::array json_only_results{"series", "interval_us", "total_interval_us"};
constexpr std::string_view given_prefix = "given_";

SweepRow::Numbers shown_tiling(const Summary& summary) {
    SweepRow::Numbers shown;
    for (const char* side : block_sides) {
        if (summary.tiling.contains(side)) shown.emplace_back(side, summary.tiling[side]);
    }
    if (shown.empty()) shown.assign(summary.tiling.begin(), summary.tiling.end());
    return shown;
}

void mark_cliffs(std::vector<SweepRow>& rows) {
    struct Series {
        std::vector<SweepRow*> rows;
        std::vector<SizedTime> times;
    };
    std::map<std::string, Series> all_series;
    for (SweepRow& row : rows) {
        for (const auto& [name, size] : row.sizes) {
            if (name != "m") continue;
            Series& series = all_series[row.series()];
            series.rows.push_back(&row);
            series.times.push_back({size, row.total_us});
        }
    }
    for (const auto& [name, series] : all_series) {
        for (auto row = series.rows.begin(); const std::string& cliff : find_cliffs(series.times, "m"))
            (*row++)->cliff = cliff;
    }
}

void find_columns(Sweep& sweep) {
    add_once(sweep.results, "kernel");
    for (const SweepRow& row : sweep.rows) {
        for (const auto& [name, value] : row.tiling) {
            if (std::ranges::count(timing_columns, name) == 0) add_once(sweep.results, name);
        }
    }
    for (const char* name : timing_columns) add_once(sweep.results, name);

    std::set<std::string> seen;
    const auto add_input = [&](const std::string& name) {
        std::string column = sweep.input_column(name);
        if (seen.insert(column).second) sweep.inputs.push_back(std::move(column));
    };
    for (const SweepRow& row : sweep.rows) {
        for (const auto& [name, value] : row.point) add_input(name);
        if (row.error.empty()) add_input("soc");
        for (const auto& [name, size] : row.sizes) add_input(name);
    }
}

/// A column that changes nothing may be a misspelt option. Those that a sweep itself writes are not.
void remark_on_labels(Sweep& sweep) {
    for (const std::string& name : sweep.inputs) {
        if (!is_sweep_label(name) || name.starts_with(given_prefix)) continue;
        sweep.notes.push_back(fmt::format("the column {:.60} is no option, so it is only a label", name));
        if (const std::string_view meant = name_resembling(name); !meant.empty())
            sweep.warnings.push_back(fmt::format("the column {:.60} changes nothing; did you mean {}?", name, meant));
    }
}

}  // namespace

std::string SweepRow::series() const {
    std::string text;
    for (const auto& [name, value] : point) {
        if (name != "m" && !is_sweep_label(name)) text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, value);
    }
    return text;
}

std::string Sweep::input_column(const std::string& name) const {
    return std::ranges::count(json_only_results, name) + std::ranges::count(results, name) > 0
               ? std::string(given_prefix) + name
               : name;
}

SweepRow sweep_row(const SweepPoint& point) {
    try {
        const Request request = request_at(point);
        const SharedPlan plan = make_plan(request);
        const Summary summary = plan->summary();
        const Timing timing = simulate_timing(*plan, request.timing);
        const Throughput rates = throughput_of(timing, summary.macs);
        SweepRow row{.point = point,
                     .op = std::string(request.op->name()),
                     .soc = plan->soc.name,
                     .kernel = std::string(summary.kernel),
                     .tiling = shown_tiling(summary),
                     .used_cores = summary.cores,
                     .duration_us = timing.duration_us,
                     .interval_us = interval_of(*plan, timing),
                     .total_us = timing.total_us(),
                     .total_interval_us = total_interval_of(*plan, timing),
                     .tops = rates.tops,
                     .gb_s = rates.gb_s,
                     .bound = std::string(name_of(timing.bound())),
                     .caveats = timing_caveats(*plan, timing.traffic)};
        for (const auto& [name, value] : plan->fields()) {
            if (const auto* size = std::get_if<std::int64_t>(&value)) row.sizes.emplace_back(name, *size);
        }
        for (const ConversionTime& conversion : timing.conversions) row.conversions.push_back(conversion.name);
        return row;
    } catch (const InputError& error) {
        return {point, error.what()};
    }
}

Sweep join_sweep(std::vector<SweepRow> rows) {
    Sweep sweep{std::move(rows)};
    mark_cliffs(sweep.rows);
    find_columns(sweep);
    remark_on_labels(sweep);
    return sweep;
}

Sweep sweep(const std::vector<SweepPoint>& points, const Workers& workers) {
    return join_sweep(map_packed(workers, points, sweep_row));
}

}  // namespace cubesim
