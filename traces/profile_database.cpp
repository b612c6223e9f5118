#include "traces/profile_database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

#include <fstream>
#include <memory>

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace cubesim {
namespace {

class Database {
public:
    explicit Database(const std::filesystem::path& path) {
        sqlite3* opened = nullptr;
        const int status =
            sqlite3_open_v2(std::filesystem::absolute(path).c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
        handle_.reset(opened);
        if (status != SQLITE_OK) fail();
        // A view is a program, which could run for ever; the export has only tables.
        sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
        sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
        sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, 4 * mib);
    }

    /// Whether there is such a table and, if one is named, such a column in it.
    bool has(const char* table, const char* column = nullptr) const {
        const int status = sqlite3_table_column_metadata(handle_.get(), "main", table, column, nullptr, nullptr,
                                                         nullptr, nullptr, nullptr);
        if (status != SQLITE_OK && status != SQLITE_ERROR) fail();
        return status == SQLITE_OK;
    }

    void query(const std::string& sql, const std::function<void(const CsvRow&)>& take) const {
        sqlite3_stmt* prepared = nullptr;
        if (sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) fail();
        const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared, sqlite3_finalize);
        const int columns = sqlite3_column_count(prepared);
        std::vector<std::string> headings(columns);
        for (int column = 0; column < columns; ++column) headings[column] = sqlite3_column_name(prepared, column);
        CsvRow row(std::move(headings));
        row.cells.resize(columns);
        for (int status = sqlite3_step(prepared); status != SQLITE_DONE; status = sqlite3_step(prepared)) {
            if (status != SQLITE_ROW) fail();
            for (int column = 0; column < columns; ++column) {
                const unsigned char* text = sqlite3_column_text(prepared, column);
                row.cells[column] = text == nullptr ? "" : reinterpret_cast<const char*>(text);
            }
            check_interrupt();
            take(row);
        }
    }

private:
    [[noreturn]] void fail() const { throw InputError("SQLite cannot read it: {}", sqlite3_errmsg(handle_.get())); }

    std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

/// TASK_PMU_INFO has a row for each counter of a task. It does not give the unit of its times, but no core is busy for
/// much longer than its task lasts, so times that are ten times longer in microseconds are in nanoseconds.
constexpr std::string_view counters_query = R"(
    LEFT JOIN (
        WITH pmu AS (SELECT globalTaskId, names.value AS name, avg(counter.value) AS value,
                            instr(names.value, 'time') > 0 AS is_time
                     FROM TASK_PMU_INFO AS counter JOIN STRING_IDS AS names ON names.id = counter.name
                     GROUP BY globalTaskId, counter.name)
        SELECT globalTaskId, max(value * is_time) AS longest, group_concat(name || '=' || value, ';') AS if_us,
               group_concat(name || '=' || (value / iif(is_time, 1000.0, 1)), ';') AS if_ns
        FROM pmu GROUP BY globalTaskId) AS counters ON counters.globalTaskId = info.globalTaskId)";
constexpr std::string_view counters_cell = "iif(longest > 10 * (endNs - startNs) / 1000.0, if_ns, if_us)";

/// COMPUTE_TASK_INFO describes each kernel, with its texts as keys of STRING_IDS, and TASK has each of its launches.
std::string launches_query(const Database& database) {
    const bool has_texts = database.has("STRING_IDS");
    const bool has_counters = has_texts && database.has("TASK_PMU_INFO");
    std::string cells;
    for (const auto& [column, heading] : {std::pair{"name", "Op Name"},
                                          {"opType", "OP Type"},
                                          {"opState", "OP State"},
                                          {"taskType", "Task Type"},
                                          {"inputShapes", "Input Shapes"},
                                          {"inputDataTypes", "Input Data Types"},
                                          {"inputFormats", "Input Formats"},
                                          {"outputShapes", "Output Shapes"},
                                          {"outputDataTypes", "Output Data Types"},
                                          {"outputFormats", "Output Formats"}}) {
        const bool is_there = has_texts && database.has("COMPUTE_TASK_INFO", column);
        const std::string text = fmt::format("(SELECT value FROM STRING_IDS WHERE id = info.{})", column);
        cells += fmt::format("{} AS \"{}\", ", is_there ? text : "NULL", heading);
    }
    for (const char* column : {"blockDim", "blockNum", "mixBlockDim", "mixBlockNum"}) {
        if (database.has("COMPUTE_TASK_INFO", column)) cells += fmt::format("info.{0} AS {0}, ", column);
    }
    return fmt::format(
        "SELECT {}(endNs - startNs) / 1000.0 AS \"Task Duration(us)\", {} AS counters "
        "FROM COMPUTE_TASK_INFO AS info LEFT JOIN TASK ON TASK.globalTaskId = info.globalTaskId {}",
        cells, has_counters ? counters_cell : "NULL", has_counters ? counters_query : "");
}

}  // namespace

bool is_sqlite_file(const std::filesystem::path& path) {
    constexpr std::string_view magic = "SQLite format 3";
    std::error_code unreadable;
    if (!std::filesystem::is_regular_file(path, unreadable)) return false;  // a pipe can be read only once
    std::string start(magic.size(), '\0');
    std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    return start == magic;
}

std::string read_profile_database(const std::filesystem::path& path, const std::function<void(const CsvRow&)>& take) {
    return naming_the_file(path, [&] {
        const Database database(path);
        for (const char* table : {"COMPUTE_TASK_INFO", "TASK"}) {
            if (!database.has(table))
                throw InputError(
                    "it has no table {}: give ascend_pytorch_profiler*.db or msprof*.db from a profile of the NPU",
                    table);
        }
        database.query(launches_query(database), take);
        return database.has("STRING_IDS") ? "" : "the database lacks the table STRING_IDS, which names the operators";
    });
}

}  // namespace cubesim
