#include "tests/support/golden_answers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <cstdlib>
#include <fstream>

namespace cubesim::test {
namespace {

std::string hash_of(const Row& answer) {
    boost::crc_32_type crc;
    for (const auto& [name, value] : answer) {
        const std::string text = fmt::format("{}={};", name, value);
        crc.process_bytes(text.data(), text.size());
    }
    return fmt::format("{:08x}", crc.checksum());
}

void rewrite(const std::filesystem::path& path, const ReferenceProblems& problems,
             const std::function<Row(const Row&)>& answer) {
    const Table table = read_table(reference_path(problems.table));
    std::vector columns(std::ranges::find(table.columns, problems.first_column),
                        std::ranges::find(table.columns, problems.last_column) + 1);
    std::ofstream file(path);
    file << fmt::format("{},hash\n", fmt::join(columns, ","));
    for (Row row : table.rows) {
        if (!problems.admit(row)) continue;
        Row problem;
        for (const std::string& column : columns) file << (problem[column] = row.at(column)) << ',';
        file << hash_of(answer(problem)) << '\n';
    }
}

}  // namespace

void expect_golden_answers(const ReferenceProblems& problems, const std::function<Row(const Row&)>& answer) {
    const auto path = CUBESIM_GOLDEN_ANSWERS / std::filesystem::path(problems.table).filename();
    if (std::getenv("REWRITE_GOLDEN") != nullptr && std::filesystem::exists(reference_path(problems.table)))
        rewrite(path, problems, answer);

    const std::vector<Row> rows = read_table(path).rows;
    EXPECT_FALSE(rows.empty()) << path;
    for (std::size_t line = 2; const Row& row : rows) {
        const Row ours = answer(row);
        ASSERT_EQ(hash_of(ours), row.at("hash")) << fmt::format("{}:{} now gives {}", path.string(), line, ours);
        ++line;
    }
}

}  // namespace cubesim::test
