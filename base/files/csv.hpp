// Tables as profilers and spreadsheets save them, read a row at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <istream>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

/// Only letters and digits count, in any case: "Duration (us)" is "durationus".
std::string column_key(std::string_view name);

class CsvRow {
public:
    /// The trimmed cell; empty if the column is absent or says N/A.
    std::string_view operator[](std::string_view column) const;
    /// The first of two names that has a value.
    std::string_view either(std::string_view column, std::string_view other) const;
    bool has_column(std::string_view column) const { return columns.contains(column_key(column)); }
    /// In a table separated by semicolons, a comma is the decimal mark.
    std::string with_decimal_point(std::string_view cell) const;
    /// Throws InputError.
    double number(std::string_view cell, std::string_view what) const;

    std::vector<std::string> header;
    std::map<std::string, std::size_t> columns;  ///< by column_key
    std::vector<std::string> cells;
    char separator = ',';
    Count position = 0;  ///< among the rows with content, from 1
};

struct CsvLayout {
    std::string_view expected;  ///< completes "no header with ..."
    std::function<bool(const CsvRow&)> is_header;
};

/// Finds the header, below any title, with commas, semicolons or tabs. Empty rows and repeated headers are passed over.
/// Throws InputError, with the file's name before any that `take` throws.
void read_csv(const std::filesystem::path& path, const CsvLayout& layout,
              const std::function<void(const CsvRow&)>& take);
void read_csv(std::istream& input, const CsvLayout& layout, const std::function<void(const CsvRow&)>& take);

/// Quotes what needs it, and keeps a spreadsheet from taking text for a formula.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace cubesim
