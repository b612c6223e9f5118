// The SQLite export of msprof and torch_npu.
#pragma once

#include "base/files/csv.hpp"

namespace cubesim {

bool is_sqlite_file(const std::filesystem::path& path);

/// Gives each launch of a kernel as the row that op_summary has for it, with its counters in the one column `counters`.
/// The file is only read. Returns a remark on what it lacks, or nothing. Throws InputError, with the file's name.
std::string read_profile_database(const std::filesystem::path& path, const std::function<void(const CsvRow&)>& take);

}  // namespace cubesim
