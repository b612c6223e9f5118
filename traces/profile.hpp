// Launches that were measured on a device.
#pragma once

#include <filesystem>
#include <map>

#include "model/launch_description.hpp"

namespace cubesim {

/// What launches must share to count as repeats of one measurement.
struct MeasuredCase {
    LaunchDescription launch;                                  ///< it has no tensors if a table gives sizes instead
    std::vector<std::pair<std::string, std::string>> options;  ///< from a table's columns, by name and as text
    std::string soc;                                           ///< empty unless the file names it
    std::string source;
    std::string quality;
    bool static_graph = false;

    auto operator<=>(const MeasuredCase&) const = default;
};

/// The times and counters of repeated launches.
class Tally {
public:
    using CounterValues = std::map<std::string_view, double>;  ///< by CounterColumn::key, or "block_dim"

    void add(double duration_us, const CounterValues& counters);
    void add(const Tally& other);

    Count launches() const { return std::ssize(durations_); }
    double median_us() const;
    /// Of those that were recorded.
    CounterValues mean_counters() const;

private:
    struct Sum {
        double total = 0;
        Count terms = 0;
    };

    std::vector<double> durations_;
    std::map<std::string_view, Sum> counters_;
};

struct Measurement {
    MeasuredCase what;
    Tally tally;
};

/// Launches of the operators of interest that are not compared, by reason.
class SkippedLaunches {
public:
    enum class Why : std::uint8_t {
        left_out,    ///< by the user's choice, or since what they ran is not modelled
        unreadable,  ///< they should have been compared
    };
    struct Entry {
        Why why = Why::left_out;
        Count launches = 0;
        Count first_line = 0;  ///< 0 if unknown
    };

    void add(const std::string& reason, Why why, Count launches = 1, Count line = 0);
    Count count(Why why) const;
    const std::map<std::string, Entry>& by_reason() const { return entries_; }

private:
    std::map<std::string, Entry> entries_;
};

/// What the rows that name no chip, of any operator, show of the one that they ran on.
struct ChipClues {
    /// The counters of one launch on one kind of core.
    struct Sample {
        double blocks = 0;
        double cycles = 0;  ///< summed over the blocks
        double core_time_us = 0;
        double duration_us = 0;
        double utilization_pct = 0;  ///< 0 if it was not recorded
    };

    std::vector<Sample> cube_samples;  ///< the first few of each file
    std::vector<Sample> vector_samples;
    Count max_cube_blocks = 0;   ///< set by a caller that knows which operators run on the cube cores
    bool unsplit_cores = false;  ///< the columns do not tell cube cores from vector cores, as on the 310P
};

struct Profile {
    std::vector<std::filesystem::path> files;
    std::vector<Measurement> measurements;  ///< in the order of their first launch
    SkippedLaunches skipped;
    Count other_operators = 0;
    std::vector<std::string> other_types;  ///< the first few
    ChipClues clues;
    std::vector<std::string> notes;  ///< on how the files were understood
};

}  // namespace cubesim
