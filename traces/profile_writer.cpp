#include "traces/profile_writer.hpp"

#include <fmt/format.h>

#include "traces/profile_tensors.hpp"

namespace cubesim {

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
    cells.insert(cells.end(), {"soc", "transpose_x1", "transpose_x2", "cache"});
    return csv_line(cells);
}

std::string profile_row(const ProfiledLaunch& launch) {
    const auto decimal = [](double value) { return fmt::format("{:.3f}", value); };
    const Counters& counters = launch.timing.counters;
    const char* api = launch.problem.x2_format == Format::nz ? "WeightNz" : "V5";
    std::vector<std::string> cells{fmt::to_string(launch.task),
                                   fmt::to_string(launch.stream),
                                   fmt::format("aclnnQuantMatmul{0}_{1}_{1}", api, profiled_operator),
                                   std::string(profiled_operator),
                                   launch.static_graph ? "static" : "dynamic",
                                   counters.mix_block_dim > 0 ? "MIX_AIC" : "AI_CORE",
                                   decimal(launch.start_us),
                                   decimal(launch.timing.duration_us),
                                   "0",
                                   fmt::to_string(counters.block_dim),
                                   fmt::to_string(counters.mix_block_dim)};
    std::ranges::move(tensor_cells(launch.problem), std::back_inserter(cells));
    for (const CounterColumn& counter : counter_columns()) {
        cells.push_back(fmt::format("{:.{}f}", counters.*counter.member, counter.key.ends_with("cycles") ? 0 : 3));
        if (counter.share_of != nullptr) cells.push_back(decimal(counters.ratio(counter)));
    }
    cells.insert(cells.end(), {launch.soc.base, launch.problem.transpose_x1 ? "1" : "0",
                               launch.problem.transpose_x2 ? "1" : "0", launch.warm_weights ? "warm" : "cold"});
    return csv_line(cells);
}

}  // namespace cubesim
