#include "model/text/line_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

constexpr char ascii_lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool same_word(std::string_view a, std::string_view b) {
    return std::ranges::equal(a, b, {}, ascii_lower, ascii_lower);
}

constexpr bool is_name_letter(char letter) {
    return (ascii_lower(letter) >= 'a' && ascii_lower(letter) <= 'z') || (letter >= '0' && letter <= '9') ||
           letter == '_' || letter == '.' || letter == '\'' || letter == '-';
}

/// By lower-case mnemonic, an instruction that has it.
template <class... Ops>
std::map<std::string, Instruction> instructions_by_mnemonic(const std::variant<Ops...>& /*all*/) {
    std::map<std::string, Instruction> table;
    const auto add = [&]<class Op>(const Op& op) {
        if constexpr (requires { Op::one_of_each_mnemonic(); }) {
            for (const Op& each : Op::one_of_each_mnemonic()) table[lower_case(each.mnemonic())] = each;
        } else {
            table[lower_case(op.mnemonic())] = op;
        }
    };
    (add(Ops{}), ...);
    table[lower_case(sync_mnemonic)] = SetFlag{};
    return table;
}

}  // namespace

// ---- Patterns

void LineParser::part(std::string_view pattern, std::initializer_list<Operand> operands) {
    if (!match(pattern, operands)) refuse();
}

bool LineParser::optional(bool /*wanted*/, std::string_view pattern, std::initializer_list<Operand> operands) {
    const std::size_t start = at_;
    trying_ = true;
    const bool fits = match(pattern, operands);
    trying_ = false;
    at_ = start;
    return fits && match(pattern, operands);
}

bool LineParser::match(std::string_view pattern, std::initializer_list<Operand> operands) {
    for (const Operand& operand : operands) {
        const std::size_t field = pattern.find("{}");
        if (!literal(pattern.substr(0, field))) return false;
        skip_blanks();
        if (!std::visit([this](auto value) { return read(value); }, operand)) return false;
        pattern.remove_prefix(field + 2);
    }
    return literal(pattern);
}

bool LineParser::literal(std::string_view words) {
    skip_blanks();
    const std::size_t start = at_;
    for (const char letter : words) {
        if (letter == ' ') continue;
        skip_blanks();
        if (at_ == text_.size() || ascii_lower(text_[at_]) != ascii_lower(letter)) {
            at_ = start;
            return expect(start, words, true);
        }
        ++at_;
    }
    return true;
}

void LineParser::skip_blanks() {
    while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t')) ++at_;
}

std::string_view LineParser::word() {
    skip_blanks();
    const std::size_t start = at_;
    while (at_ < text_.size() && is_name_letter(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
}

std::string_view LineParser::name() {
    const std::string_view found = word();
    if (found.empty() && !expect(at_, "a name")) refuse();
    return found;
}

void LineParser::finish() {
    skip_blanks();
    if (at_ < text_.size() && !expect(at_, "the end of the line")) refuse();
}

bool LineParser::expect(std::size_t where, std::string_view what, bool quoted) {
    if (where < furthest_) return false;
    if (std::exchange(furthest_, where) < where) expected_.clear();
    if (std::ranges::count(expected_, what, &Expectation::what) == 0) expected_.push_back({what, quoted});
    return false;
}

void LineParser::refuse() const {
    std::vector<std::string> choices;
    choices.reserve(expected_.size());
    for (const auto& [what, quoted] : expected_)
        choices.push_back(quoted ? fmt::format("'{}'", trimmed(what)) : std::string(what));
    const std::string_view rest = text_.substr(furthest_);
    throw error_at(line_, "expected {} {}", fmt::join(choices, " or "),
                   rest.empty() ? "at the end of the line" : fmt::format("where it says '{:.40}'", rest));
}

// ---- Fields

bool LineParser::read(std::int64_t* number) {
    const bool hexadecimal = text_.substr(at_).starts_with("0x") && at_ + 2 < text_.size() && text_[at_ + 2] != ' ';
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_ + (hexadecimal ? 2 : 0), text_.data() + text_.size(),
                                              value, hexadecimal ? 16 : 10);
    if (error != std::errc() || value > largest_global_size) return expect(at_, "a whole number from 0 to 2^44");
    at_ = end - text_.data();
    return keep(number, static_cast<std::int64_t>(value));
}

bool LineParser::read(std::uint64_t* bits) {
    constexpr std::string_view wanted = "0x and up to 16 hexadecimal digits";
    if (!same_word(text_.substr(at_, 2), "0x")) return expect(at_, wanted);
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_ + 2, text_.data() + text_.size(), value, 16);
    if (error != std::errc()) return expect(at_, wanted);
    at_ = end - text_.data();
    return keep(bits, value);
}

bool LineParser::read(Multiple multiple) {
    const std::size_t start = at_;
    const bool was_trying = std::exchange(trying_, false);
    std::int64_t value = 0;
    const bool is_number = read(&value);
    trying_ = was_trying;
    if (!is_number) return false;
    if (value % multiple.unit != 0) return expect(start, "a whole number of strips");
    return keep(multiple.count, value / multiple.unit);
}

bool LineParser::read(Address* address) {
    const std::size_t start = at_;
    const std::string_view place = word();
    const auto local_spaces = std::span(space_names).first(local_space_count);
    const auto space =
        std::ranges::find_if(local_spaces, [&](std::string_view each) { return same_word(each, place); });
    if (space != local_spaces.end())
        return keep(&address->space, static_cast<Space>(space - local_spaces.begin())) &&
               match(":{}", {&address->offset});
    const auto region = std::ranges::find(regions_, place, &Region::name);
    if (region == regions_.end()) return expect(start, "a buffer or a declared tensor");
    return keep(address, in_gm(region - regions_.begin())) && match("+{}", {&address->offset});
}

bool LineParser::read(Register* name) {
    const std::size_t start = at_;
    const std::string_view found = word();
    for (Count number = 0; number < register_count; ++number) {
        const bool by_name = number < std::ssize(register_names) && same_word(found, register_names[number]);
        if (by_name || same_word(found, fmt::format("r{}", number))) return keep(name, numbered_register(number));
    }
    at_ = start;
    return expect(start, "a register from r0 to r31");
}

bool LineParser::read(Scalar* scalar) {
    if (same_word(text_.substr(at_, 2), "0x")) return read(&scalar->bits) && keep(&scalar->is_integer, true);
    float constant = 0;
    const auto [end, error] = std::from_chars(text_.data() + at_, text_.data() + text_.size(), constant);
    if (error != std::errc()) return expect(at_, "a number that fits float32") || read(&scalar->source);
    at_ = end - text_.data();
    return keep(scalar, Scalar(constant));
}

bool LineParser::read(DType* dtype) {
    const std::size_t start = at_;
    const std::optional<DType> found = find_dtype(word());
    return found ? keep(dtype, *found) : expect(start, "a type such as float16");
}

bool LineParser::read(std::string_view* words) {
    const std::size_t start = at_;
    while (at_ < text_.size() && is_free_text(text_[at_])) ++at_;
    return keep(words, trimmed(text_.substr(start, at_ - start)));
}

/// Of several that fit, the longest.
bool LineParser::read(Choice choice) {
    const std::size_t start = at_;
    std::size_t end = start;
    for (std::size_t index = 0; index < choice.names.size(); ++index) {
        at_ = start;
        if (!literal(choice.names[index]) || at_ <= end) continue;
        end = at_;
        keep(choice.index, static_cast<std::uint8_t>(index));
    }
    at_ = end;
    return end > start;
}

void parse_instruction(std::string_view mnemonic, LineParser& line, std::vector<Instruction>& instructions) {
    static const std::map<std::string, Instruction> known = instructions_by_mnemonic(Operation());
    const auto found = known.find(lower_case(mnemonic));
    if (found == known.end()) throw error_at(line.line(), "unknown instruction '{:.40}'", mnemonic);
    Instruction& instruction = instructions.emplace_back(found->second);
    instruction.line = line.line();
    instruction.syntax(line);
    line.finish();
    if (auto* copy = std::get_if<Copy>(&instruction); copy && !copy->states_atomic_type && copy->dst.space == Space::gm)
        copy->atomic_type = line.regions()[copy->dst.region].dtype.value_or(DType::int8);
    if (!same_word(mnemonic, sync_mnemonic)) return;
    const WaitFlag wait{std::get<SetFlag>(instruction)};
    instructions.emplace_back(wait).line = line.line();
}

}  // namespace cubesim
