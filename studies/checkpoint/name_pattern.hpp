// Python's regular expressions, in which compressed-tensors names layers. std::regex has no lookbehind, flags or named
// groups, and a backtracking library can take for ever on a downloaded checkpoint's pattern.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace cubesim {

struct PatternNode;

class NamePattern {
public:
    /// Throws InputError, also for what needs backtracking: backreferences, conditions and possessive repeats.
    explicit NamePattern(std::string_view expression);

    /// As re.match: from the start of the name, though not to its end. Throws InputError if that takes too many steps.
    bool matches(std::string_view name) const;

private:
    std::string expression_;
    std::shared_ptr<const PatternNode> root_;
};

}  // namespace cubesim
