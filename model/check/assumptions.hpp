// What the hazard check takes on trust, and the record of it that goes into the verdict.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/isa/instruction.hpp"

namespace cubesim {

/// Follows one core. The vendor's source for the 310P lacks a flag in three places, which that chip's compiler is
/// taken to fill. Only there is `(assumed after V)` trusted: anywhere else it would merely hide a race.
class VendorsGaps {
public:
    explicit VendorsGaps(CoreKind kind) : kind_(kind) {}

    /// Takes each instruction in turn. If the assumption of this one is trusted, returns it in words.
    std::optional<std::string_view> follow(const Instruction& instruction, Pipe pipe);

private:
    std::optional<std::string_view> gap_at(const Instruction& instruction) const;

    CoreKind kind_;
    std::optional<Access> gathered_;  ///< the results of the last vector work, if that was a GATHER
    bool has_moved_sums_ = false;
};

/// Each assumption once, however often it is made.
class Assumptions {
public:
    void note(std::string_view words, Count line);
    std::vector<std::string> sentences() const;

private:
    struct Entry {
        std::string words;
        Count first_line;
        Count uses;
    };
    std::vector<Entry> entries_;
};

}  // namespace cubesim
