#include "traces/profile_writer.hpp"

#include <fmt/format.h>

#include "base/files/csv.hpp"
#include "traces/profile_tensors.hpp"

namespace cubesim {
namespace {

/// The profiler names a kernel that was compiled into a graph after its operator alone.
std::string task_name(const ProfiledLaunch& launch) {
    const LaunchDescription& description = launch.description;
    if (launch.static_graph || description.api.empty()) return description.type;
    return fmt::format("{0}_{1}_{1}", description.api, description.type);
}

std::string task_type(const Counters& counters) {
    if (counters.mix_block_dim > 0) return "MIX_AIC";
    return counters.aicore_time_us == 0 && counters.aiv_time_us > 0 ? "AI_VECTOR_CORE" : "AI_CORE";
}

std::string transpose_cell(const std::vector<ProfiledTensor>& inputs, std::size_t index) {
    const std::optional<bool> transposed = index < inputs.size() ? inputs[index].transposed : std::nullopt;
    return transposed ? fmt::format("{:d}", *transposed) : "";
}

std::string attributes_cell(const LaunchDescription& description) {
    std::string cell;
    for (const auto& [name, value] : description.attributes)
        cell += fmt::format("{}{}={}", cell.empty() ? "" : ";", name, value);
    return cell;
}

}  // namespace

std::string profile_header() {
    std::vector<std::string> cells{"Task ID",
                                   "Stream ID",
                                   "Op Name",
                                   "OP Type",
                                   "OP State",
                                   "Task Type",
                                   "Task Start Time(us)",
                                   "Task Duration(us)",
                                   "Task Wait Time(us)",
                                   "Block Dim",
                                   "Mix Block Dim"};
    cells.insert(cells.end(), tensor_columns.begin(), tensor_columns.end());
    for (const CounterColumn& counter : counter_columns()) {
        cells.emplace_back(counter.column);
        if (counter.share_of != nullptr)
            cells.push_back(fmt::format("{}ratio", counter.column.substr(0, counter.column.find("time"))));
    }
    cells.insert(cells.end(), {"soc", "transpose_x1", "transpose_x2", "cache", "attributes"});
    return csv_line(cells);
}

std::string profile_row(const ProfiledLaunch& launch) {
    const auto decimal = [](double value) { return fmt::format("{:.3f}", value); };
    const Counters& counters = launch.timing.counters;
    const LaunchDescription& description = launch.description;
    std::vector<std::string> cells{fmt::to_string(launch.task),
                                   fmt::to_string(launch.stream),
                                   task_name(launch),
                                   description.type,
                                   launch.static_graph ? "static" : "dynamic",
                                   task_type(counters),
                                   decimal(launch.start_us),
                                   decimal(launch.timing.duration_us),
                                   "0",
                                   fmt::to_string(counters.block_dim),
                                   fmt::to_string(counters.mix_block_dim)};
    std::ranges::move(tensor_cells(description.inputs), std::back_inserter(cells));
    std::ranges::move(tensor_cells(description.outputs), std::back_inserter(cells));
    for (const CounterColumn& counter : counter_columns()) {
        cells.push_back(fmt::format("{:.{}f}", counters.*counter.member, counter.key.ends_with("cycles") ? 0 : 3));
        if (counter.share_of != nullptr) cells.push_back(decimal(counters.ratio(counter)));
    }
    cells.insert(cells.end(),
                 {launch.soc.base, transpose_cell(description.inputs, 0), transpose_cell(description.inputs, 1),
                  fmt::format("{}{}", launch.warm_weights ? "warm" : "cold", launch.warm_code ? " with hot code" : ""),
                  attributes_cell(description)});
    return csv_line(cells);
}

}  // namespace cubesim
