#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

struct csv_parser;

namespace cubesim {

/// libcsv, fed a line at a time, so that rows and faults have line numbers.
class CsvParser {
public:
    /// Gets each row that has content, with its first line. It may take the cells, and returns whether to go on.
    using TakeRow = std::function<bool(std::vector<std::string>& cells, Count line)>;

    CsvParser(char separator, TakeRow take);
    ~CsvParser();
    CsvParser(const CsvParser&) = delete;
    CsvParser& operator=(const CsvParser&) = delete;

    /// The next piece of the text. Returns false once `take` has. Throws InputError.
    bool parse(std::string_view piece);

    /// Ends the text. Throws InputError.
    void finish();

private:
    bool parse_line(std::string_view text);
    [[noreturn]] void refuse_open_quote() const;

    std::unique_ptr<csv_parser> parser_;
    TakeRow take_;
    std::vector<std::string> cells_;
    bool row_ended_ = false;
    std::size_t row_bytes_ = 0;
    Count row_line_ = 1;
    Count line_ = 1;
    char last_letter_ = '\n';
};

}  // namespace cubesim
