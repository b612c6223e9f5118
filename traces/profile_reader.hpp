// Reads msprof's op_summary, torch_npu's kernel_details, their SQLite exports, and plain tables of device runs.
#pragma once

#include <istream>

#include "base/files/csv.hpp"
#include "traces/profile.hpp"
#include "traces/profile_task.hpp"

namespace cubesim {

/// The columns of one table that set options.
struct OptionColumns {
    std::vector<std::size_t> indices;
    /// A row's options, by name and as text. Throws InputError.
    std::function<std::vector<std::pair<std::string, std::string>>(const CsvRow&)> read;
};

/// What the reader is told of operators, of which it knows none.
struct ProfileInterest {
    OperatorLookup lookup;
    std::string_view default_type;                                      ///< for a table that names no operator
    std::function<OptionColumns(const CsvRow& header)> option_columns;  ///< optional
};

/// Streams a file, or those of a profile's folder, and keeps eight bytes for each launch. Throws InputError.
Profile read_profile(const std::filesystem::path& path, const ProfileInterest& interest);
Profile read_profile(std::istream& input, const ProfileInterest& interest);

}  // namespace cubesim
