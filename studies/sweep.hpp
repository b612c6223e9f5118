// Many problems, each timed on its own. The three steps are apart so that Python can spread the middle one over a
// cluster.
#pragma once

#include <filesystem>

#include "base/host/workers.hpp"
#include "base/text.hpp"

namespace cubesim {

constexpr Count most_sweep_points = 100'000;

/// Values for request fields, tiling fields and SoC figures, by name. Any other name is a label, and is passed through.
using SweepPoint = std::vector<std::pair<std::string, std::string>>;

/// "1,8", "16:256:16" and "1:4096:x2" give their numbers; a list may mix them. Throws InputError.
std::vector<std::string> expand_values(std::string_view text, char separator, std::string_view what);

/// Every combination. Values are lists and ranges; inside `tile` and `set`, whose settings commas separate, a list is
/// written with slashes. m varies fastest. Throws InputError.
std::vector<SweepPoint> expand_sweep(const SweepPoint& axes);

/// Each row of the table, on top of each of `defaults`.
std::vector<SweepPoint> read_sweep_points(const std::filesystem::path& file, const std::vector<SweepPoint>& defaults);

/// A point that cannot run gives a row with an `error`.
Json sweep_row(const SweepPoint& point);

/// The rows' keys that come from their points, in the order in which they first occur.
std::vector<std::string> sweep_inputs(const Json& rows);

/// Whether a point's name changes nothing.
bool is_sweep_label(const std::string& name);

/// Marks the cliffs among the rows.
Json sweep_document(std::vector<Json> rows);

Json sweep(const std::vector<SweepPoint>& points, const Workers& workers);

std::string sweep_csv(const Json& document);

}  // namespace cubesim
