#include "base/files/csv_parser.hpp"

#include <csv.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr std::size_t longest_row_bytes = 4 * mib;
constexpr std::size_t max_cells = 16384;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

}  // namespace

CsvParser::CsvParser(char separator, TakeRow take) : parser_(std::make_unique<csv_parser>()), take_(std::move(take)) {
    csv_init(parser_.get(), CSV_REPALL_NL);
    csv_set_delim(parser_.get(), separator);
    csv_set_blk_size(parser_.get(), 256 * kib);
    csv_set_space_func(parser_.get(), [](unsigned char letter) { return static_cast<int>(letter == ' '); });
}

CsvParser::~CsvParser() { csv_free(parser_.get()); }

bool CsvParser::parse(std::string_view piece) {
    while (!piece.empty()) {
        // Files that were joined have a mark at the start of each.
        if (row_bytes_ == 0 && piece.starts_with(byte_order_mark)) {
            piece.remove_prefix(byte_order_mark.size());
            continue;
        }
        const auto before_end = static_cast<std::size_t>(std::ranges::find_if(piece, ends_line) - piece.begin());
        const std::string_view line = piece.substr(0, before_end + 1);
        piece.remove_prefix(line.size());
        if (!parse_line(line)) return false;
    }
    return true;
}

void CsvParser::finish() {
    parse_line("\n");
    if (row_bytes_ > 0) refuse_open_quote();
}

bool CsvParser::parse_line(std::string_view text) {
    const auto end_cell = [](void* cell, std::size_t size, void* self) {
        std::vector<std::string>& cells = static_cast<CsvParser*>(self)->cells_;
        if (cells.size() <= max_cells) cells.emplace_back(trimmed({static_cast<const char*>(cell), size}));
    };
    const auto end_row = [](int /*terminator*/, void* self) { static_cast<CsvParser*>(self)->row_ended_ = true; };

    if (row_bytes_ == 0) row_line_ = line_;
    const bool completes_crlf = text == "\n" && last_letter_ == '\r';
    if (ends_line(text.back()) && !completes_crlf) ++line_;
    last_letter_ = text.back();
    row_bytes_ += text.size();
    if (csv_parse(parser_.get(), text.data(), text.size(), end_cell, end_row, this) != text.size()) refuse_open_quote();
    if (row_bytes_ > longest_row_bytes || cells_.size() > max_cells)
        throw InputError("line {}: the row never ends: is a quote left open?", row_line_);

    // A stray quote within a line is taken as text. Once a quoted cell runs past its line, quotes must be in order, so
    // that one left open cannot pair with a later row's and swallow the rows between.
    if (ends_line(text.back())) csv_set_opts(parser_.get(), CSV_REPALL_NL | (row_ended_ ? 0 : CSV_STRICT));
    if (!row_ended_) return true;

    const bool goes_on = std::ranges::all_of(cells_, &std::string::empty) || take_(cells_, row_line_);
    cells_.clear();
    row_ended_ = false;
    row_bytes_ = 0;
    return goes_on;
}

void CsvParser::refuse_open_quote() const {
    throw InputError("line {}: a quote is left open, which would hide the rows after it; close it or remove it",
                     row_line_);
}

}  // namespace cubesim
