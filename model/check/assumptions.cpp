#include "model/check/assumptions.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace cubesim {

std::optional<std::string_view> VendorsGaps::follow(const Instruction& instruction, Pipe pipe) {
    if (kind_ != CoreKind::unified) return std::nullopt;
    const auto gap = instruction.assumed_after == Pipe::vector ? gap_at(instruction) : std::nullopt;
    if (pipe == Pipe::vector) {
        for_each_access(instruction, [&](const Access& /*access*/) { gathered_.reset(); });
        if (const auto* gather = std::get_if<Gather>(&instruction)) gathered_ = gather->results();
        has_moved_sums_ |= std::holds_alternative<L0cToUb>(instruction);
    }
    return gap;
}

std::optional<std::string_view> VendorsGaps::gap_at(const Instruction& instruction) const {
    const auto* copy = std::get_if<Copy>(&instruction);
    if (copy != nullptr && copy->dst.space == Space::gm && gathered_ && covers(*gathered_, source_of(*copy)))
        return "the 310P's compiler holds a COPY (assumed after V) until the GATHER before it has finished";
    const auto* mmad = std::get_if<Mmad>(&instruction);
    if (mmad != nullptr && mmad->start == SumsFrom::zero && has_moved_sums_)
        return "the 310P's compiler holds an MMAD (assumed after V) until the last block's sums have left L0C";
    const auto* op = std::get_if<VectorOp>(&instruction);
    const bool clears = op != nullptr && op->opcode == VectorOpcode::muls && op->scalar.source == Register::zero &&
                        op->scalar.constant().as_float() == 0;
    if (clears && has_moved_sums_)
        return "the 310P's compiler holds a MULS (assumed after V) until the row that it clears has been written";
    return std::nullopt;
}

void Assumptions::note(std::string_view words, Count line) {
    const auto known = std::ranges::find(entries_, words, &Entry::words);
    if (known == entries_.end()) {
        entries_.push_back({std::string(words), line, 1});
    } else {
        ++known->uses;
    }
}

std::vector<std::string> Assumptions::sentences() const {
    std::vector<std::string> all;
    all.reserve(entries_.size());
    for (const auto& [words, first_line, uses] : entries_) {
        const std::string place = first_line == 0 ? "" : fmt::format("line {}: ", first_line);
        all.push_back(place + words + (uses == 1 ? "" : fmt::format(" ({} times)", uses)));
    }
    return all;
}

}  // namespace cubesim
