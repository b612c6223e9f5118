// Reading names, numbers and key=value lists as users type them, whatever the locale.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);

/// Whether it is one or more decimal digits, and nothing else.
bool is_digits(std::string_view text);

/// The trimmed pieces between separators; none for blank text.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Keeps a list of notes or names free of repeats.
void add_once(std::vector<std::string>& texts, std::string_view text);

/// `what` names the value in the InputError that anything but one finite number gives.
std::int64_t parse_integer(std::string_view text, std::string_view what);
double parse_number(std::string_view text, std::string_view what);

/// 1, true, yes or on; 0, false, no or off.
bool parse_flag(std::string_view text, std::string_view what);

struct Setting {
    std::string key;  ///< in lower case
    std::string value;
};

/// "a=1,b=2". `what` names the list in an InputError.
std::vector<Setting> parse_settings(std::string_view text, std::string_view what);

/// The whole of a small file. Throws InputError if it cannot be read or is longer than `limit`.
std::string read_text_file(const std::filesystem::path& path, Bytes limit);

}  // namespace cubesim
