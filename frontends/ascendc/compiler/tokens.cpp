#include "frontends/ascendc/compiler/tokens.hpp"

#include <algorithm>
#include <charconv>
#include <string>

namespace cubesim::ascendc {
namespace {

bool is_digit(char each) { return each >= '0' && each <= '9'; }

bool is_in_word(char each) {
    const auto lower = static_cast<unsigned char>(each | 0x20);
    return (lower >= 'a' && lower <= 'z') || is_digit(each) || each == '_' || each == '$' || lower >= 0x80;
}

std::size_t quoted_length(std::string_view rest) {
    std::size_t length = 1;
    while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n')
        length += rest[length] == '\\' ? 2 : 1;
    return length + 1;
}

std::size_t token_length(std::string_view rest) {
    if (rest[0] == '"' || rest[0] == '\'') return quoted_length(rest);
    std::size_t length = 0;
    while (length < rest.size() && (is_in_word(rest[length]) || (rest[length] == '\'' && is_digit(rest[0])))) ++length;
    const std::string_view word = rest.substr(0, length);
    const bool is_raw = word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
    if (!is_raw || !rest.substr(length).starts_with('"')) return std::max<std::size_t>(length, 1);
    const std::string ending = ')' + std::string(rest.substr(length + 1, rest.find('(') - length - 1)) + '"';
    return std::min(rest.find(ending), rest.size()) + ending.size();
}

/// # 12 "kernel.asc" 2
void take_directive(std::string_view directive, Token& place) {
    if (directive.size() < 3 || !is_digit(directive[2])) return;
    std::from_chars(&directive[2], directive.data() + directive.size(), place.line);
    --place.line;
    const std::size_t name = directive.find('"') + 1;
    place.file = directive.substr(name, directive.rfind('"') - name);
}

}  // namespace

bool Token::is_word() const { return !text.empty() && is_in_word(text.front()) && !is_digit(text.front()); }

std::vector<Token> tokens_of(std::string_view text) {
    std::vector<Token> tokens;
    Token next;
    for (; !text.empty(); text.remove_prefix(next.text.size())) {
        const bool is_directive = text[0] == '#';
        const bool is_blank = static_cast<unsigned char>(text[0]) <= ' ';
        next.text = text.substr(0, is_directive ? text.find('\n') : is_blank ? 1 : token_length(text));
        if (is_directive) take_directive(next.text, next);
        if (!is_directive && !is_blank) tokens.push_back(next);
        for (const char each : next.text) next.line += each == '\n' ? 1 : 0;
    }
    return tokens;
}

}  // namespace cubesim::ascendc
