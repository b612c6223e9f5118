#include "traces/trace_options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

void set_slice_limit(TraceOptions& options, std::string_view text) {
    options.slice_limit = parse_integer(text, "the number of slices");
    if (options.slice_limit < 1 || options.slice_limit > highest_slice_limit)
        throw InputError("a trace can have from 1 to {} slices, not {}", highest_slice_limit, options.slice_limit);
}

Count parse_core_number(std::string_view text) {
    if (text.starts_with("core")) text.remove_prefix(std::string_view("core").size());
    if (!is_digits(text))
        throw InputError("name the cores to trace as in 0,4-7 or core3.veccore0, or say all or critical");
    return parse_integer(text, "a core's number");
}

/// "3", "4-7", "core3" or "core3.veccore0".
CoreRange parse_core_range(std::string_view text) {
    const std::size_t dot = text.find('.');
    const std::string_view groups = text.substr(0, dot);
    const std::size_t dash = groups.find('-');
    CoreRange range;
    range.first = parse_core_number(trimmed(groups.substr(0, dash)));
    range.last = dash == std::string_view::npos ? range.first : parse_core_number(trimmed(groups.substr(dash + 1)));
    if (dot != std::string_view::npos) range.member = text.substr(dot + 1);
    if (range.last < range.first) throw InputError("the range of cores {} runs backwards", groups);
    return range;
}

void set_traced_cores(TraceOptions& options, std::string_view text) {
    options.cores = {};
    const std::string list = lower_case(text);
    for (const std::string_view item : split(list, ',')) {
        if (item == "critical")
            options.cores.critical = true;
        else
            options.cores.ranges.push_back(item == "all" ? CoreRange{} : parse_core_range(item));
    }
}

void set_time_window(TraceOptions& options, std::string_view text) {
    const std::vector<std::string_view> ends = split(text, ':');
    if (ends.size() != 2) throw InputError("a window is FROM:TO in microseconds, such as 20:35 or 20:, not '{}'", text);
    TimeWindow window;
    if (!ends[0].empty()) window.from_us = parse_number(ends[0], "the window's start");
    if (!ends[1].empty()) window.to_us = parse_number(ends[1], "the window's end");
    if (window.from_us < 0 || window.to_us <= window.from_us)
        throw InputError("a window starts at 0 or later and ends after its start, unlike {}", text);
    options.window = window;
}

}  // namespace

constexpr std::array<TraceField, 3> trace_fields{{
    {"trace_cores", "LIST",
     "the cores to trace, as in 0,4-7 or core3.veccore0; or critical; or all, the default if they fit",
     set_traced_cores},
    {"trace_window", "FROM:TO", "the microseconds to trace; either end may be left out", set_time_window},
    {"trace_slices", "N", "the most slices in a trace or a waveform; 150000 by default", set_slice_limit},
}};

}  // namespace cubesim
