#include "base/files/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <optional>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

constexpr Bytes piece_bytes = 256 * kib;
constexpr std::size_t longest_row_bytes = 4 * mib;
constexpr std::size_t most_cells = 16384;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// libcsv, with its rows handed over outside its C callbacks.
class CsvParser {
public:
    explicit CsvParser(char separator) {
        csv_init(&parser_, 0);
        csv_set_delim(&parser_, separator);
        csv_set_blk_size(&parser_, piece_bytes);
        csv_set_space_func(&parser_, [](unsigned char letter) { return static_cast<int>(letter == ' '); });
    }
    ~CsvParser() { csv_free(&parser_); }
    CsvParser(const CsvParser&) = delete;

    /// The rows that end in this piece. An empty piece ends the text.
    std::vector<std::vector<std::string>> parse(std::string_view piece) {
        piece.empty() ? csv_fini(&parser_, end_cell, end_row, this)
                      : csv_parse(&parser_, piece.data(), piece.size(), end_cell, end_row, this);
        unfinished_ = rows_.empty() ? unfinished_ + piece.size() : 0;
        if (unfinished_ > longest_row_bytes || row_.size() > most_cells)
            throw InputError("a row never ends: is a quote left open?");
        return std::exchange(rows_, {});
    }

private:
    static void end_cell(void* text, std::size_t size, void* self) {
        static_cast<CsvParser*>(self)->row_.emplace_back(trimmed({static_cast<const char*>(text), size}));
    }
    static void end_row(int /*terminator*/, void* self) {
        auto& parser = *static_cast<CsvParser*>(self);
        const std::size_t width = parser.row_.size();
        if (!std::ranges::all_of(parser.row_, &std::string::empty)) parser.rows_.push_back(std::move(parser.row_));
        parser.row_.clear();
        parser.row_.reserve(std::min<std::size_t>(width, 64));
    }

    csv_parser parser_{};
    std::vector<std::string> row_;
    std::vector<std::vector<std::string>> rows_;
    std::size_t unfinished_ = 0;
};

std::optional<CsvRow> find_header(std::string_view start, const CsvLayout& layout) {
    for (const char separator : {',', ';', '\t'}) {
        for (std::vector<std::string>& cells : CsvParser(separator).parse(std::string(start) + "\n")) {
            CsvRow row{.header = std::move(cells), .separator = separator};
            for (std::size_t index = 0; index < row.header.size(); ++index)
                row.columns.emplace(column_key(row.header[index]), index);
            if (layout.is_header(row)) return row;
        }
    }
    return std::nullopt;
}

std::string read_piece(std::istream& input) {
    std::string piece(piece_bytes, '\0');
    input.read(piece.data(), piece_bytes);
    if (input.bad() || (input.fail() && !input.eof())) throw InputError("{}", std::generic_category().message(errno));
    piece.resize(input.gcount());
    return piece;
}

bool looks_like_formula(std::string_view cell) {
    double number = 0;
    return cell.find_first_of("=+-@\t\r") == 0 && std::from_chars(cell.begin(), cell.end(), number).ptr != cell.end();
}

}  // namespace

std::string column_key(std::string_view name) {
    std::string key;
    for (const char letter : name) {
        if (letter >= 'A' && letter <= 'Z') key += static_cast<char>(letter - 'A' + 'a');
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) key += letter;
    }
    return key;
}

std::string_view CsvRow::operator[](std::string_view column) const {
    const auto found = columns.find(column_key(column));
    if (found == columns.end() || found->second >= cells.size()) return "";
    const std::string_view cell = cells[found->second];
    return cell == "N/A" || cell == "n/a" ? "" : cell;
}

std::string_view CsvRow::either(std::string_view column, std::string_view other) const {
    const std::string_view cell = (*this)[column];
    return cell.empty() ? (*this)[other] : cell;
}

std::string CsvRow::with_decimal_point(std::string_view cell) const {
    std::string text(cell);
    if (separator == ';') std::ranges::replace(text, ',', '.');
    return text;
}

double CsvRow::number(std::string_view cell, std::string_view what) const {
    return parse_number(with_decimal_point(cell), what);
}

void read_csv(std::istream& input, const CsvLayout& layout, const std::function<void(const CsvRow&)>& take) {
    std::string piece = read_piece(input);
    if (piece.starts_with(byte_order_mark)) piece.erase(0, byte_order_mark.size());
    std::optional<CsvRow> row = find_header(piece, layout);
    if (!row || piece.find('\0') != std::string::npos)
        throw InputError("it is not a UTF-8 CSV file whose header has {}", layout.expected);
    CsvParser parser(row->separator);
    for (bool below_header = false;; piece = read_piece(input)) {
        for (std::vector<std::string>& cells : parser.parse(piece)) {
            if (cells == row->header) {
                below_header = true;
            } else if (below_header) {
                row->cells = std::move(cells);
                ++row->position;
                take(*row);
            }
        }
        if (piece.empty()) return;
    }
}

void read_csv(const std::filesystem::path& path, const CsvLayout& layout,
              const std::function<void(const CsvRow&)>& take) {
    try {
        std::ifstream file(path, std::ios::binary);
        read_csv(file, layout, take);
    } catch (const InputError& error) {
        throw InputError("{}: {}", path.string(), error.what());
    }
}

std::string csv_line(const std::vector<std::string>& cells) {
    std::string line;
    for (std::string cell : cells) {
        if (looks_like_formula(cell)) cell.insert(cell.begin(), '\'');
        if (cell.find_first_of(",;\"\t\r\n") != std::string::npos) {
            std::string quoted(csv_write(nullptr, 0, cell.data(), cell.size()), '\0');
            csv_write(quoted.data(), quoted.size(), cell.data(), cell.size());
            cell = quoted;
        }
        line += cell + ",";
    }
    line.back() = '\n';
    return line;
}

}  // namespace cubesim
