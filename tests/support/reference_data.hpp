// Access to the vendor tables and published device runs, which are not part of the repository.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace cubesim::test {

using Row = std::map<std::string, std::string>;

struct Table {
    std::vector<std::string> columns;
    std::vector<Row> rows;
};

Table read_table(const std::filesystem::path& csv_file);

std::filesystem::path reference_path(const std::string& relative);

/// The rows of a CSV file in the reference folder, by column name.
std::vector<Row> reference_table(const std::string& relative);

}  // namespace cubesim::test

#define SKIP_WITHOUT_REFERENCE(relative)                                   \
    if (!std::filesystem::exists(cubesim::test::reference_path(relative))) \
    GTEST_SKIP() << "no reference data in CUBESIM_REFERENCE_DIR"
