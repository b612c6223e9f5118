#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <system_error>

#include "base/error.hpp"
#include "base/files/lfs_pointer.hpp"

namespace cubesim {
namespace {

/// pandas writes a column of integers that has gaps as 1.0, 2.0 and so on.
std::string_view without_zero_fraction(std::string_view text) {
    text = trimmed(text);
    if (text.ends_with(".0")) text.remove_suffix(2);
    return text;
}

template <class Number>
Number parse_whole_text(std::string_view text, std::string_view what, std::string_view expected) {
    std::string_view digits = without_zero_fraction(text);
    if (digits.starts_with('+')) digits.remove_prefix(1);

    Number value{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc{} || end != digits.end() || !std::isfinite(static_cast<double>(value))) {
        throw InputError("{} must be {}, not '{:.60}'", what, expected, text);
    }
    return value;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    return lower;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool is_digits(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> pieces;
    if (trimmed(text).empty()) return pieces;
    for (std::size_t start = 0; start <= text.size();) {
        const std::size_t end = std::min(text.find(separator, start), text.size());
        pieces.push_back(trimmed(text.substr(start, end - start)));
        start = end + 1;
    }
    return pieces;
}

void add_once(std::vector<std::string>& texts, std::string_view text) {
    if (std::ranges::count(texts, text) == 0) texts.emplace_back(text);
}

std::int64_t parse_integer(std::string_view text, std::string_view what) {
    return parse_whole_text<std::int64_t>(text, what, "a whole number");
}

double parse_number(std::string_view text, std::string_view what) {
    return parse_whole_text<double>(text, what, "a number");
}

bool parse_flag(std::string_view text, std::string_view what) {
    const std::string word = lower_case(without_zero_fraction(text));
    if (word == "1" || word == "true" || word == "yes" || word == "on") return true;
    if (word == "0" || word == "false" || word == "no" || word == "off") return false;
    throw InputError("{} must be 1 or 0, not '{:.60}'", what, text);
}

std::vector<Setting> parse_settings(std::string_view text, std::string_view what) {
    std::vector<Setting> settings;
    for (const std::string_view item : split(text, ',')) {
        const std::vector<std::string_view> sides = split(item, '=');
        if (sides.size() != 2) throw InputError("{}: write key=value, not '{:.60}'", what, item);
        settings.push_back({lower_case(sides[0]), std::string(sides[1])});
    }
    return settings;
}

std::string read_text_file(const std::filesystem::path& path, Bytes limit) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    for (std::array<char, 64 * kib> piece{}; file && std::ssize(text) <= limit;) {
        file.read(piece.data(), piece.size());
        text.append(piece.data(), file.gcount());
    }
    if (std::ssize(text) > limit) throw InputError("{}: longer than the limit of {} bytes", path.string(), limit);
    if (!file.eof()) throw InputError("{}: {}", path.string(), std::generic_category().message(errno));
    naming_the_file(path, [&] { require_no_lfs_pointer(text); });
    return text;
}

}  // namespace cubesim
