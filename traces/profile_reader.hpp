// Measured launches, from msprof's op_summary, torch_npu's kernel_details, or a plain table of device runs.
#pragma once

#include <filesystem>
#include <istream>
#include <map>

#include "kernels/quant_matmul/problem.hpp"
#include "traces/timing.hpp"

namespace cubesim {

/// What launches must share to count as repeats of one measurement.
struct MeasuredCase {
    Problem problem;
    std::string soc;  ///< empty unless the file names it
    std::string source;
    std::string quality;
    bool static_graph = false;
    bool warm_weights = false;

    auto operator<=>(const MeasuredCase&) const = default;
};

struct Measurement : MeasuredCase {
    Count launches = 0;
    double duration_us = 0;                       ///< the median
    std::map<std::string_view, double> counters;  ///< means, by CounterColumn::key or "block_dim"; those recorded
};

struct Profile {
    std::vector<Measurement> measurements;  ///< in the order of their first launch
    std::map<std::string, Count> skipped;   ///< launches of this operator, by reason
    Count other_operators = 0;

    void skip(const std::string& reason, Count launches = 1);
};

/// Streams the file, keeping eight bytes a launch. `family` is taken for rows that name no chip. Throws InputError.
Profile read_profile(const std::filesystem::path& path, Family family);
Profile read_profile(std::istream& input, Family family);

}  // namespace cubesim
