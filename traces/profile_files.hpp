#pragma once

#include <filesystem>
#include <vector>

namespace cubesim {

/// The path itself if it is no folder. A profiler writes the same launches in several forms, so of a folder's files
/// these are all of the first kind that it has: kernel_details.csv, op_summary*.csv, or an SQLite export. Throws
/// InputError if it has none.
std::vector<std::filesystem::path> profile_files(const std::filesystem::path& path);

}  // namespace cubesim
