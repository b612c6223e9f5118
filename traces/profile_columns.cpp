#include "traces/profile_columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "traces/timing.hpp"

namespace cubesim {
namespace {

using Headings = std::initializer_list<std::string_view>;

const Headings type_headings{"OP Type", "Operator Type", "op", "operator", "Type"};
const Headings name_headings{"Op Name", "Operator Name", "Kernel Name", "Name"};
const Headings shape_headings{"Input Shapes", "Input Shape", "shapes", "shape"};

struct TimeUnit {
    std::string_view suffix;
    double microseconds;
};

constexpr std::array time_units{TimeUnit{"us", 1},       TimeUnit{"usec", 1},  TimeUnit{"microseconds", 1},
                                TimeUnit{"ms", 1e3},     TimeUnit{"ns", 1e-3}, TimeUnit{"s", 1e6},
                                TimeUnit{"seconds", 1e6}};

/// A heading means a launch's duration if it has only these words and then a unit. Of several, the one whose words have
/// the least cost is taken: a duration before a median, that before a mean, and that before any other time.
struct DurationWord {
    std::string_view word;
    int cost;
};

constexpr std::array duration_words{
    DurationWord{"task", 0},    DurationWord{"duration", 1}, DurationWord{"kernel", 1},   DurationWord{"device", 1},
    DurationWord{"median", 3},  DurationWord{"p50", 3},      DurationWord{"measured", 3}, DurationWord{"profiling", 1},
    DurationWord{"mean", 6},    DurationWord{"average", 6},  DurationWord{"avg", 6},      DurationWord{"time", 2},
    DurationWord{"latency", 2},
};
constexpr int cost_of_a_bare_time = 20;

std::optional<int> cost_as_duration(std::string_view words) {
    if (words == "time" || words == "latency") return cost_of_a_bare_time;
    if (words.empty()) return std::nullopt;
    int cost = 0;
    while (!words.empty()) {
        const auto* next = std::ranges::find_if(duration_words,
                                                [&](const DurationWord& each) { return words.starts_with(each.word); });
        if (next == duration_words.end()) return std::nullopt;
        cost += next->cost;
        words.remove_prefix(next->word.size());
    }
    return cost;
}

struct DurationColumn {
    int cost;
    std::size_t index;
    double microseconds;
};

std::optional<DurationColumn> find_duration(const CsvRow& row) {
    std::optional<DurationColumn> best;
    for (std::size_t index = 0; index < row.header.size(); ++index) {
        const std::string key = column_key(row.header[index]);
        for (const auto& [suffix, microseconds] : time_units) {
            // "durations" and "Time(s)" have the same ending, but only the second names a unit.
            const bool is_plural = suffix == "s" && row.header[index].find_first_of("_ ([/") == std::string::npos;
            if (!key.ends_with(suffix) || is_plural) continue;
            const std::optional<int> cost =
                cost_as_duration(std::string_view(key).substr(0, key.size() - suffix.size()));
            if (cost && (!best || *cost < best->cost)) best = {*cost, index, microseconds};
        }
    }
    return best;
}

bool has_any(const CsvRow& row, Headings headings) {
    return std::ranges::any_of(headings, [&](std::string_view heading) { return row.has_column(heading); });
}

bool names_launches(const CsvRow& row) {
    return has_any(row, {"m", "k", "n"}) || has_any(row, shape_headings) || has_any(row, type_headings) ||
           has_any(row, name_headings);
}

std::string header_shortcoming(const CsvRow& row) {
    if (row.header.size() < 3 || (!names_launches(row) && !find_duration(row))) return "";
    const std::string start =
        fmt::format("line {}: the header ({:.200})", row.line, fmt::to_string(fmt::join(row.header, ", ")));
    if (!names_launches(row)) return start + " has no column for the shape: add m, k and n, or Input Shapes";
    const auto unitless = std::ranges::find_if(
        row.header, [](const std::string& heading) { return cost_as_duration(column_key(heading)).has_value(); });
    if (unitless != row.header.end())
        return fmt::format("{0} gives no unit for {1}: call it {1}_us or {1}_ms", start, *unitless);
    return start +
           " has no column for the time of a launch, such as duration_us or Duration(us); of a profiler's files, give "
           "kernel_details.csv or op_summary*.csv";
}

/// "aic_mac_exe_time(us)" and "mac_time" are both "mactime". The 310P's columns, like those of the
/// PipelineExecuteUtilization metrics, do not say which kind of core they count.
std::string counter_stem(std::string_view heading) {
    std::string stem = column_key(heading);
    if (const std::size_t at = stem.find("exetime"); at != std::string::npos) stem.erase(at, 3);
    if (stem.ends_with("timeus")) stem.resize(stem.size() - 2);
    if (stem == "aictotaltime") return "aicoretime";
    if (stem == "aivtotaltime") return "aivtime";
    if (stem == "aivvectime" || (stem.starts_with("aic") && stem != "aicoretime")) stem.erase(0, 3);
    return stem;
}

}  // namespace

std::string_view counter_named(std::string_view heading) {
    static const std::map<std::string, std::string_view> keys = [] {
        std::map<std::string, std::string_view> all{
            {"blockdim", block_dim_key}, {"blocknum", block_dim_key}, {"blocks", block_dim_key}};
        for (const CounterColumn& counter : counter_columns())
            all.insert({{counter_stem(counter.column), counter.key}, {counter_stem(counter.key), counter.key}});
        return all;
    }();
    const auto found = keys.find(counter_stem(heading));
    return found == keys.end() ? "" : found->second;
}

ProfileColumns::ProfileColumns(const CsvRow& header) {
    const auto find = [&](Headings headings) {
        const Column column = header.find(headings);
        if (column) known.push_back(*column);
        return column;
    };
    type = find(type_headings);
    name = find(name_headings);
    state = find({"OP State"});
    start = find({"Task Start Time(us)", "Start Time(us)"});
    core_type = find({"Task Type", "Accelerator Core"});
    if (const std::optional<DurationColumn> found = find_duration(header)) {
        duration = find({header.header[found->index]});
        us_per_duration_unit = found->microseconds;
    }
    m = find({"m"});
    inputs = {find(shape_headings), find({"Input Data Types", "Input Data Type", "Input Dtypes", "dtypes"}),
              find({"Input Formats", "Input Format", "formats"})};
    outputs = {find({"Output Shapes", "Output Shape"}),
               find({"Output Data Types", "Output Data Type", "Output Dtypes"}),
               find({"Output Formats", "Output Format"})};
    x2_format = find({"x2_format"});
    transpose_x1 = find({"transpose_x1"});
    transpose_x2 = find({"transpose_x2"});
    attributes = find({"attributes"});
    soc = find({"soc", "soc_version", "chip"});
    source = find({"source"});
    quality = find({"quality"});
    packed_counters = find({"counters"});
    // Where an export counts the cores as Block Num, its Block Dim is the threads of a SIMT kernel, as text.
    const Column thread_block = header.has_column("Block Num") ? header.find({"Block Dim"}) : std::nullopt;
    for (std::size_t index = 0; index < header.header.size(); ++index) {
        const std::string_view key = counter_named(header.header[index]);
        if (key.empty() || index == thread_block) continue;
        counters.emplace_back(key, index);
        known.push_back(index);
    }
}

CsvLayout profile_layout() {
    return {"a profiler's columns (Name and Duration(us)), or m, k, n and duration_us",
            [](const CsvRow& row) { return names_launches(row) && find_duration(row); }, header_shortcoming};
}

std::string missing_shapes_advice(const CsvRow& header) {
    if (header.has_column("Total Time(us)") && header.has_column("Count"))
        return "this file sums each operator over all its shapes: give kernel_details.csv or op_summary*.csv, which "
               "lie beside it, or their folder";
    if (header.has_column("Rated Freq") || header.has_column("Pid"))
        return "this export of `msprof op` has no shapes: add the columns m, k and n, or profile with torch_npu or "
               "msprof at level 1";
    if (ProfileColumns(header).is_export() || has_any(header, shape_headings))
        return "no shapes were recorded: profile at level 1 (ProfilerLevel.Level1, or msprof --task-time=l1)";
    return "the row has no shapes: they need the columns m, k and n, or Input Shapes, which a profiler records at "
           "level 1";
}

}  // namespace cubesim
