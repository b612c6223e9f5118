// The points of a sweep, from lists, ranges and tables.
#pragma once

#include <filesystem>

#include "studies/run/request.hpp"

namespace cubesim {

constexpr Count max_sweep_points = 100'000;

/// Values for options, tiling fields and SoC parameters, by name and as the user wrote them, so that one which is wrong
/// spoils only its own row. Any other name is a label, and is passed through.
using SweepPoint = Fields;

/// "1,8", "16:256:16" and "1:4096:x2" give their numbers; a list may mix them. Throws InputError.
std::vector<std::string> expand_values(std::string_view text, char separator, std::string_view what);

/// Every combination. Values are lists and ranges; inside `tile` and `set`, whose settings commas separate, a list is
/// written with slashes. m varies fastest. Throws InputError.
std::vector<SweepPoint> expand_sweep(const Fields& axes);

struct SweepTable {
    std::vector<SweepPoint> points;
    std::vector<std::string> notes;  ///< on rows that were passed over
};

/// Each row of the table, on top of each of `defaults`. Throws InputError.
SweepTable read_sweep_points(const std::filesystem::path& file, const std::vector<SweepPoint>& defaults);

/// Whether a point's name changes nothing.
bool is_sweep_label(std::string_view name);

/// The option, tiling field or parameter that a label may be a misspelling of; empty if none.
std::string_view name_resembling(std::string_view label);

/// Throws InputError.
Request request_at(const SweepPoint& point);

}  // namespace cubesim
