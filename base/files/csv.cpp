#include "base/files/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <fstream>
#include <system_error>

#include "base/error.hpp"
#include "base/files/csv_parser.hpp"
#include "base/files/lfs_pointer.hpp"
#include "base/interrupt.hpp"
#include "base/text.hpp"

namespace cubesim {
namespace {

/// The header must lie within the first piece.
constexpr Bytes piece_bytes = 256 * kib;

std::string read_piece(std::istream& input) {
    check_interrupt();
    std::string piece(piece_bytes, '\0');
    input.read(piece.data(), piece_bytes);
    if (input.bad() || (input.fail() && !input.eof())) throw InputError("{}", std::generic_category().message(errno));
    piece.resize(input.gcount());
    return piece;
}

CsvRow find_header(std::string_view start, const CsvLayout& layout) {
    require_no_lfs_pointer(start);
    if (start.find('\0') != std::string_view::npos)
        throw InputError("it is not a UTF-8 CSV file; from a spreadsheet, save it as \"CSV UTF-8\"");
    std::optional<CsvRow> found;
    std::string complaint;
    for (const char separator : {',', ';', '\t'}) {
        CsvParser parser(separator, [&](std::vector<std::string>& cells, Count line) {
            CsvRow row(std::move(cells), separator);
            row.line = line;
            if (layout.is_header(row)) {
                found = std::move(row);
            } else if (complaint.empty() && layout.shortcoming) {
                complaint = layout.shortcoming(row);
            }
            return !found;
        });
        try {
            if (parser.parse(start) && start.size() < piece_bytes) parser.finish();
        } catch (const InputError& error) {  // with another separator, the quotes may be in order
            if (complaint.empty()) complaint = error.what();
        }
        if (found) return *found;
    }
    if (!complaint.empty()) throw InputError("{}", complaint);
    throw InputError("no row is a header with {}", layout.expected);
}

/// Whether two cells in a row, such as 4 and 096, may be one number with a thousands separator.
bool may_split_a_number(const CsvRow& row) {
    const auto are_groups = [](std::string_view head, std::string_view tail) {
        return is_digits(head) && head.size() <= 3 && is_digits(tail) && tail.size() == 3;
    };
    return row.separator == ',' && std::ranges::adjacent_find(row.cells, are_groups) != row.cells.end();
}

/// Cells beyond the headings mean that some are under the wrong one. Empty ones do no harm if the first row has them
/// too, and neither does a comment under an empty heading.
void require_a_heading_for_each_cell(const CsvRow& row, std::size_t first_row_cells) {
    const auto last_heading = std::ranges::find_if_not(row.header.rbegin(), row.header.rend(), &std::string::empty);
    const auto headings = static_cast<std::size_t>(row.header.rend() - last_heading);
    for (std::size_t index = headings; index < row.cells.size(); ++index) {
        const std::string& cell = row.cells[index];
        const bool has_no_column = index >= row.header.size();
        const bool is_suspect = cell.empty() ? has_no_column && index >= first_row_cells : is_digits(cell);
        if ((has_no_column && !cell.empty()) || (is_suspect && may_split_a_number(row))) {
            throw InputError(
                "line {}: the row has more cells than headings ({} and {}); write numbers without thousands "
                "separators, and put text that holds '{}' in quotes",
                row.line, row.cells.size(), headings, row.separator);
        }
    }
}

/// Two stray quotes on different lines make one legal cell of all that lies between them.
void require_no_row_inside_a_cell(const CsvRow& row) {
    for (const std::string_view cell : row.cells) {
        const bool has_lines = cell.find('\n') != std::string_view::npos || cell.find('\r') != std::string_view::npos;
        if (has_lines && std::ranges::count(cell, row.separator) >= std::max<Count>(2, std::ssize(row.header) - 1) &&
            std::ranges::any_of(split(cell, row.separator), is_digits))
            throw InputError("line {}: a quoted cell runs over the next row: is a quote left open?", row.line);
    }
}

/// As where two tables were joined. If its columns are the same, it is passed over.
bool is_another_header(const CsvRow& row, const CsvLayout& layout) {
    if (!row.has_column(row.cells.front()) || !layout.is_header(CsvRow(row.cells, row.separator))) return false;
    if (std::ranges::equal(row.cells, row.header, {}, column_key, column_key)) return true;
    throw InputError("line {} is a second header, with other columns; give each table a file of its own", row.line);
}

bool looks_like_formula(std::string_view cell) {
    double number = 0;
    return cell.find_first_of("=+-@\t\r") == 0 && std::from_chars(cell.begin(), cell.end(), number).ptr != cell.end();
}

}  // namespace

std::string column_key(std::string_view name) {
    std::string key;
    for (std::size_t index = 0; index < name.size(); ++index) {
        const char letter = name[index];
        if (letter >= 'A' && letter <= 'Z') key += static_cast<char>(letter - 'A' + 'a');
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) key += letter;
        if (name.substr(index, 2) == "\u00B5" || name.substr(index, 2) == "\u03BC") key += 'u';  // micro, and mu
    }
    return key;
}

CsvRow::CsvRow(std::vector<std::string> headings, char separator) : header(std::move(headings)), separator(separator) {
    for (std::size_t index = 0; index < header.size(); ++index) {
        std::string key = column_key(header[index]);
        if (!key.empty()) columns_.emplace(std::move(key), index);
    }
}

CsvRow::Column CsvRow::find(std::initializer_list<std::string_view> headings) const {
    for (const std::string_view heading : headings) {
        const auto [first, last] = columns_.equal_range(column_key(heading));
        if (first == last) continue;
        if (std::next(first) != last) throw InputError("two columns are headed {:.60}; remove or rename one", heading);
        return first->second;
    }
    return std::nullopt;
}

std::string_view CsvRow::operator[](Column column) const {
    if (!column || *column >= cells.size()) return "";
    const std::string_view cell = cells[*column];
    return cell == "N/A" || cell == "n/a" ? "" : cell;
}

std::string CsvRow::with_decimal_point(std::string_view cell) const {
    std::string text(cell);
    const std::size_t comma = text.rfind(',');
    if (comma != std::string::npos && (separator == ';' || text.size() - comma != 4 || text.starts_with("0,")))
        std::ranges::replace(text, ',', '.');
    return text;
}

bool CsvRow::is_remark() const {
    constexpr std::array totals{"total", "totals", "subtotal", "grand total", "\u5408\u8BA1", "\u603B\u8BA1"};
    constexpr std::array summaries{"sum", "average", "avg", "mean"};
    const auto is_filled = [](const std::string& cell) { return !cell.empty(); };
    const auto first = std::ranges::find_if(cells, is_filled);
    if (first == cells.end() || cells.front().starts_with("# ")) return true;
    if (std::ranges::count_if(cells, is_filled) == 1 && header.size() > 2 && first->find(' ') != std::string::npos)
        return true;
    for (const std::string& cell : cells) {
        const std::string word = lower_case(trimmed(std::string_view(cell).substr(0, cell.find_first_of(":("))));
        if (std::ranges::count(totals, word) > 0) return true;
        if (&cell == &*first && std::ranges::count(summaries, word) > 0 && !has_column("statistic")) return true;
    }
    return false;
}

void read_csv(std::istream& input, const CsvLayout& layout, const std::function<void(const CsvRow&)>& take) {
    std::string piece = read_piece(input);
    CsvRow row = find_header(piece, layout);
    const Count header_line = row.line;
    std::size_t first_row_cells = 0;
    CsvParser parser(row.separator, [&](std::vector<std::string>& cells, Count line) {
        if (line <= header_line) return true;
        std::swap(row.cells, cells);
        row.line = line;
        if (is_another_header(row, layout)) return true;
        if (first_row_cells == 0) first_row_cells = row.cells.size();
        require_no_row_inside_a_cell(row);
        if (!row.cells.front().starts_with("# ")) require_a_heading_for_each_cell(row, first_row_cells);
        take(row);
        return true;
    });
    for (; !piece.empty(); piece = read_piece(input)) parser.parse(piece);
    parser.finish();
}

void read_csv(const std::filesystem::path& path, const CsvLayout& layout,
              const std::function<void(const CsvRow&)>& take) {
    naming_the_file(path, [&] {
        std::ifstream file(path, std::ios::binary);
        read_csv(file, layout, take);
    });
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
