#include "tests/support/reference_data.hpp"

#include <boost/tokenizer.hpp>
#include <fstream>

namespace cubesim::test {

std::filesystem::path reference_path(const std::string& relative) {
    return std::filesystem::path(CUBESIM_REFERENCE_DIR) / relative;
}

std::vector<Row> reference_table(const std::string& relative) { return read_table(reference_path(relative)).rows; }

Table read_table(const std::filesystem::path& csv_file) {
    std::ifstream file(csv_file);
    std::vector<std::string> header;
    std::vector<Row> rows;
    for (std::string line; std::getline(file, line);) {
        std::erase(line, '\r');
        const boost::tokenizer<boost::escaped_list_separator<char>> cells(line,
                                                                          boost::escaped_list_separator<char>('\0'));
        if (header.empty()) {
            header.assign(cells.begin(), cells.end());
            continue;
        }
        Row& row = rows.emplace_back();
        for (auto column = header.begin(); const std::string& cell : cells) row[*column++] = cell;
    }
    return {header, rows};
}

}  // namespace cubesim::test
