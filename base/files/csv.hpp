// Tables as profilers and spreadsheets save them, read a row at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <istream>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

/// Only letters and digits count, in any case: "Duration (us)" and "duration_µs" are "durationus".
std::string column_key(std::string_view name);

class CsvRow {
public:
    using Column = std::optional<std::size_t>;

    explicit CsvRow(std::vector<std::string> headings, char separator = ',');

    bool has_column(std::string_view heading) const { return columns_.contains(column_key(heading)); }
    /// The first of these headings that the table has. Throws InputError if it has that one twice.
    Column find(std::initializer_list<std::string_view> headings) const;

    /// The trimmed cell; empty if the column is absent or the cell says N/A.
    std::string_view operator[](Column column) const;
    std::string_view operator[](std::string_view heading) const { return (*this)[find({heading})]; }

    /// A comma is the decimal mark in a table separated by semicolons, and elsewhere if it cannot separate thousands.
    std::string with_decimal_point(std::string_view cell) const;

    /// Whether the row is a total, a comment or a footer that someone added to a table.
    bool is_remark() const;

    std::vector<std::string> header;
    std::vector<std::string> cells;
    char separator;
    Count line = 0;  ///< on which the row starts, from 1

private:
    std::multimap<std::string, std::size_t> columns_;  ///< by column_key
};

struct CsvLayout {
    std::string_view expected;  ///< completes "no row is a header with ..."
    std::function<bool(const CsvRow&)> is_header;
    /// If no row is a header: what this one lacks, where it looks meant as one, and otherwise nothing. Optional.
    std::function<std::string(const CsvRow&)> shortcoming;
};

/// Finds the header, below any title, with commas, semicolons or tabs. Empty rows and repeated headers are passed over.
/// A quote that is left open and a row with more cells than headings are refused with their line. Throws InputError,
/// with the file's name before any that `take` throws.
void read_csv(const std::filesystem::path& path, const CsvLayout& layout,
              const std::function<void(const CsvRow&)>& take);
void read_csv(std::istream& input, const CsvLayout& layout, const std::function<void(const CsvRow&)>& take);

/// Quotes what needs it, and keeps a spreadsheet from taking text for a formula.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace cubesim
