// Preprocessed C++, cut up just finely enough to tell its words from its literals. The bytes need not be UTF-8.
#pragma once

#include <string_view>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim::ascendc {

/// A word, a number, a literal, or a single sign. Directives are left out.
struct Token {
    std::string_view text;
    std::string_view file;  ///< as a line marker has it, between the quotes
    Count line = 0;

    bool is_word() const;
    bool touches(const Token& next) const { return text.data() + text.size() == next.text.data(); }
};

std::vector<Token> tokens_of(std::string_view text);

}  // namespace cubesim::ascendc
