// Reads one line of a program's text.
#pragma once

#include <string>
#include <vector>

#include "model/isa/program.hpp"

namespace cubesim {

/// Matches patterns one after another. Blanks and letter case do not matter, except in names and free text, which
/// refers to the line's own bytes. Each method that cannot go on throws a ProgramError that names the line.
class LineParser final : public Syntax {
public:
    LineParser(std::string_view text, Count line, std::span<const Region> regions)
        : text_(text), line_(line), regions_(regions) {}

    void part(std::string_view pattern, std::initializer_list<Operand> operands) override;
    bool optional(bool wanted, std::string_view pattern, std::initializer_list<Operand> operands) override;
    bool accept(std::string_view words) { return optional(true, words, {}); }

    /// Letters, digits, and any of _ . ' - in a row.
    std::string_view name();
    void finish();

    Count line() const { return line_; }
    std::span<const Region> regions() const { return regions_; }

private:
    bool match(std::string_view pattern, std::initializer_list<Operand> operands);
    bool literal(std::string_view words);
    void skip_blanks();
    std::string_view word();
    /// Notes what would have fitted at `where`, and returns false.
    bool expect(std::size_t where, std::string_view what, bool quoted = false);
    [[noreturn]] void refuse() const;

    bool read(std::int64_t* number);
    bool read(std::uint64_t* bits);
    bool read(Address* address);
    bool read(Register* name);
    bool read(Scalar* scalar);
    bool read(DType* dtype);
    bool read(std::string_view* words);
    bool read(Choice choice);
    bool read(Multiple multiple);

    /// A pattern is first only tried, so that one that does not fit changes no field.
    template <class Value>
    bool keep(Value* field, Value value) const {
        if (!trying_) *field = value;
        return true;
    }

    struct Expectation {
        std::string_view what;
        bool quoted;
    };

    std::string_view text_;
    Count line_;
    std::span<const Region> regions_;
    std::size_t at_ = 0;
    bool trying_ = false;
    std::size_t furthest_ = 0;
    std::vector<Expectation> expected_;  ///< at `furthest_`
};

/// Appends the instruction that follows `mnemonic` on the line, or the two of a SYNC.
void parse_instruction(std::string_view mnemonic, LineParser& line, std::vector<Instruction>& instructions);

}  // namespace cubesim
