#include "studies/checkpoint/name_pattern.hpp"

#include <algorithm>
#include <bitset>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/quantities.hpp"

namespace cubesim {

struct PatternNode {
    enum class Kind : std::uint8_t { sequence, choice, repeat, character, start, end, word_edge, ahead, behind };

    Kind kind = Kind::sequence;
    std::vector<PatternNode> parts;
    std::bitset<256> characters;
    bool negated = false;  ///< of a word's edge or a lookaround
    Count min_repeats = 0;
    Count max_repeats = std::numeric_limits<Count>::max();
};

namespace {

using NodeKind = PatternNode::Kind;
using Characters = std::bitset<256>;

Characters character_range(unsigned char first, unsigned char last) {
    Characters range;
    for (int character = first; character <= last; ++character) range.set(character);
    return range;
}

Characters one_character(char character) { return character_range(character, character); }

const Characters& word_characters() {
    static const Characters word =
        character_range('a', 'z') | character_range('A', 'Z') | character_range('0', '9') | one_character('_');
    return word;
}

class PatternParser {
public:
    explicit PatternParser(std::string_view expression) : expression_(expression), rest_(expression) {}

    PatternNode parse() {
        PatternNode root = choice();
        if (!rest_.empty()) fail("a parenthesis is not opened");
        return root;
    }

private:
    struct Flags {
        bool ignore_case = false;
        bool verbose = false;
    };

    [[noreturn]] void fail(std::string_view why) const {
        throw InputError("cannot read the regular expression '{:.100}': {}", expression_, why);
    }

    bool take(std::string_view text) {
        if (!rest_.starts_with(text)) return false;
        rest_.remove_prefix(text.size());
        return true;
    }

    char next() {
        if (rest_.empty()) fail("it ends too early");
        return std::exchange(rest_, rest_.substr(1)).front();
    }

    void skip_past(char end) {
        while (next() != end) continue;
    }

    void skip_comments() {
        while (!rest_.empty()) {
            if (take("(?#")) {
                skip_past(')');
            } else if (flags_.verbose && rest_.front() == '#') {
                rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
            } else if (flags_.verbose && std::isspace(static_cast<unsigned char>(rest_.front())) != 0) {
                next();
            } else {
                return;
            }
        }
    }

    PatternNode choice() {
        PatternNode node{NodeKind::choice};
        do {
            PatternNode& sequence = node.parts.emplace_back();
            for (skip_comments(); !rest_.empty() && rest_.front() != '|' && rest_.front() != ')'; skip_comments())
                sequence.parts.push_back(repeated(atom()));
        } while (take("|"));
        return node;
    }

    std::optional<Count> take_count() {
        std::uint32_t count = 0;
        const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), count);
        if (error != std::errc{}) return std::nullopt;
        rest_.remove_prefix(end - rest_.begin());
        return count;
    }

    /// {2}, {2,}, {,5} or {2,5}. Any other brace stands for itself.
    bool take_bounds(PatternNode& repeat) {
        const std::string_view before = rest_;
        if (!rest_.starts_with("{}") && take("{")) {
            repeat.min_repeats = take_count().value_or(0);
            repeat.max_repeats = take(",") ? take_count().value_or(repeat.max_repeats) : repeat.min_repeats;
            if (take("}")) return true;
        }
        rest_ = before;
        return false;
    }

    PatternNode repeated(PatternNode part) {
        skip_comments();
        PatternNode repeat{NodeKind::repeat};
        if (take("+")) {
            repeat.min_repeats = 1;
        } else if (take("?")) {
            repeat.max_repeats = 1;
        } else if (!take("*") && !take_bounds(repeat)) {
            return part;
        }
        if (repeat.min_repeats > repeat.max_repeats) fail("a repeat's bounds are in the wrong order");
        if (take("+")) fail("possessive repeats are not supported");
        take("?");  // a lazy repeat matches the same names
        repeat.parts.push_back(std::move(part));
        return repeat;
    }

    PatternNode atom() {
        if (take("(")) return group();
        if (take("[")) return bracketed();
        if (take("^") || take("\\A")) return {NodeKind::start};
        if (take("$") || take("\\Z") || take("\\z")) return {NodeKind::end};
        if (take("\\b")) return {NodeKind::word_edge};
        if (take("\\B")) return {.kind = NodeKind::word_edge, .negated = true};
        if (take(".")) return one_of(~Characters());
        if (take("*") || take("+") || take("?")) fail("there is nothing to repeat");
        return one_of(character());
    }

    PatternNode one_of(Characters characters, bool negated = false) const {
        for (int lower = 'a', upper = 'A'; flags_.ignore_case && lower <= 'z'; ++lower, ++upper) {
            if (characters[lower] || characters[upper]) characters.set(lower).set(upper);
        }
        return {.kind = NodeKind::character, .characters = negated ? ~characters : characters};
    }

    Characters character() {
        if (!take("\\")) return one_character(next());
        const char escaped = next();
        const Characters digits = character_range('0', '9');
        const Characters spaces = character_range('\t', '\r') | one_character(' ');
        switch (escaped) {
            case 'd': return digits;
            case 'D': return ~digits;
            case 's': return spaces;
            case 'S': return ~spaces;
            case 'w': return word_characters();
            case 'W': return ~word_characters();
            case 'n': return one_character('\n');
            case 't': return one_character('\t');
            default: break;
        }
        if (std::isalnum(static_cast<unsigned char>(escaped)) != 0) fail(fmt::format("\\{} is not supported", escaped));
        return one_character(escaped);
    }

    PatternNode bracketed() {
        const auto code_of = [&](const Characters& end) {
            if (end.count() != 1) fail("a range must be between two characters");
            unsigned char code = 0;
            while (!end[code]) ++code;
            return code;
        };
        const bool negated = take("^");
        Characters all;
        do {
            const Characters first = character();
            const bool is_range = !rest_.starts_with("-]") && take("-");
            const Characters more = is_range ? character_range(code_of(first), code_of(character())) : first;
            if (more.none()) fail("a range's ends are in the wrong order");
            all |= more;
        } while (!take("]"));
        return one_of(all, negated);
    }

    /// Only i and x make a difference to a name, which is one line of ASCII.
    void take_flags() {
        for (bool on = true; !rest_.starts_with(':') && !rest_.starts_with(')');) {
            const char flag = next();
            if (std::string_view("-aimsux").find(flag) == std::string_view::npos)
                fail("backreferences, conditions and atomic groups are not supported");
            if (flag == '-') on = false;
            if (flag == 'i') flags_.ignore_case = on;
            if (flag == 'x') flags_.verbose = on;
        }
    }

    PatternNode group() {
        constexpr Count max_depth = 50;
        const Flags outer = flags_;
        PatternNode node{.negated = rest_.starts_with("?!") || rest_.starts_with("?<!")};
        if (take("?=") || take("?!")) {
            node.kind = NodeKind::ahead;
        } else if (take("?<=") || take("?<!")) {
            node.kind = NodeKind::behind;
        } else if (take("?P<")) {
            skip_past('>');
        } else if (take("?")) {
            take_flags();
            if (next() == ')') return node;  // these flags hold for the rest
        }
        if (++depth_ > max_depth) fail("its groups are nested too deeply");
        node.parts.push_back(choice());
        if (!take(")")) fail("a parenthesis is not closed");
        --depth_;
        flags_ = outer;
        return node;
    }

    std::string_view expression_;
    std::string_view rest_;
    Flags flags_;
    Count depth_ = 0;
};

/// Follows every way through the pattern at once, as the set of places in the name that they have reached.
class PatternMatcher {
public:
    using Places = std::bitset<1024>;

    PatternMatcher(std::string_view expression, std::string_view name) : expression_(expression), name_(name) {
        if (name.size() >= Places().size()) throw InputError("the name '{:.100}' is too long", name);
    }

    Places after(const PatternNode& node, Places places) {
        constexpr Count max_steps = 100'000;
        if (places.none()) return places;
        if (++steps_ > max_steps)
            throw InputError("the regular expression '{:.100}' takes more than {} steps", expression_, max_steps);
        switch (node.kind) {
            case NodeKind::sequence:
                for (const PatternNode& part : node.parts) places = after(part, places);
                return places;
            case NodeKind::choice: {
                Places reached;
                for (const PatternNode& part : node.parts) reached |= after(part, places);
                return reached;
            }
            case NodeKind::repeat: return after_repeat(node, places);
            case NodeKind::character:
                return those(places, [&](std::size_t at) { return is_at(at, node.characters); }) << 1;
            case NodeKind::start: return places & Places(1);
            case NodeKind::end: return places & Places().set(name_.size());
            case NodeKind::word_edge:
                return those(places, [&](std::size_t at) {
                    return ((at > 0 && is_at(at - 1, word_characters())) != is_at(at, word_characters())) !=
                           node.negated;
                });
            case NodeKind::ahead:
                return those(places, [&](std::size_t at) {
                    return after(node.parts.front(), Places().set(at)).any() != node.negated;
                });
            case NodeKind::behind: {
                const Places ends = after(node.parts.front(), ~Places());
                return places & (node.negated ? ~ends : ends);
            }
        }
        return {};
    }

private:
    bool is_at(std::size_t at, const Characters& characters) const {
        return at < name_.size() && characters[static_cast<unsigned char>(name_[at])];
    }

    template <class Test>
    Places those(const Places& places, const Test& test) const {
        Places kept;
        for (std::size_t at = 0; at <= name_.size(); ++at) {
            if (places[at] && test(at)) kept.set(at);
        }
        return kept;
    }

    Places after_repeat(const PatternNode& node, Places places) {
        Count repeats = 0;
        for (; repeats < node.min_repeats && places.any(); ++repeats) places = after(node.parts.front(), places);
        Places reached = places;
        for (; repeats < node.max_repeats && places.any(); ++repeats) {
            places = after(node.parts.front(), places) & ~reached;
            reached |= places;
        }
        return reached;
    }

    std::string_view expression_;
    std::string_view name_;
    Count steps_ = 0;
};

}  // namespace

NamePattern::NamePattern(std::string_view expression) : expression_(expression) {
    constexpr std::size_t max_length = 2000;
    if (expression.size() > max_length)
        throw InputError("a regular expression is longer than the limit of {} characters", max_length);
    root_ = std::make_shared<const PatternNode>(PatternParser(expression).parse());
}

bool NamePattern::matches(std::string_view name) const {
    return PatternMatcher(expression_, name).after(*root_, PatternMatcher::Places(1)).any();
}

}  // namespace cubesim
