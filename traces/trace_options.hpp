// Which part of a run a trace or a waveform shows.
#pragma once

#include <array>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

/// Enough for a complete trace of most layers, and few enough for a viewer to open.
constexpr Count default_slice_limit = 150'000;
constexpr Count highest_slice_limit = 3'000'000;

/// The groups from `first` to `last`, as the number in "core3.veccore0" counts them.
struct CoreRange {
    Count first = 0;
    Count last = std::numeric_limits<Count>::max();
    std::string member;  ///< such as "veccore0"; empty for all the cores of a group
};

/// With no cores named, a trace has them all if they fit its limit, and otherwise the critical ones.
struct CoreChoice {
    bool critical = false;  ///< the group that finishes last
    std::vector<CoreRange> ranges;

    bool is_automatic() const { return !critical && ranges.empty(); }
};

/// Measured from the start of the first launch.
struct TimeWindow {
    double from_us = 0;
    double to_us = std::numeric_limits<double>::infinity();

    bool meets(double start_us, double end_us) const { return start_us < to_us && end_us >= from_us; }
};

struct TraceOptions {
    Count slice_limit = default_slice_limit;
    CoreChoice cores;
    TimeWindow window;
};

/// An option as users spell it: --trace-cores, trace_cores in Python, CUBESIM_TRACE_CORES.
struct TraceField {
    const char* name;
    const char* placeholder;
    const char* help;
    void (*set)(TraceOptions& options, std::string_view text);  ///< throws InputError
};

extern const std::array<TraceField, 3> trace_fields;

}  // namespace cubesim
