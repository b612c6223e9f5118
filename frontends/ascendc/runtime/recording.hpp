// The instructions that the cores of a launch have issued. A kernel repeats a few of them at other offsets in global
// memory, so those are stored once.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "model/isa/program.hpp"

namespace cubesim::ascendc {

class Recording {
public:
    explicit Recording(std::size_t cores) : cores_(cores) {}

    /// Throws ProgramError past the limits, which is what ends an endless loop.
    void add(std::size_t core, Instruction instruction);

    Count instructions() const { return instructions_; }
    std::size_t size_of_core(std::size_t core) const { return cores_[core].size(); }
    Instruction at(std::size_t core, std::size_t position) const;
    /// Roughly the memory that it takes.
    Bytes bytes() const;

    /// Calls visit(Access) for each access to global memory.
    void for_each_global_access(const std::function<void(const Access&)>& visit) const;

    /// The regions from which a cube has taken its left operand.
    std::set<std::size_t> left_operands() const;

    /// With the scalar work that is charged for the C++ between the calls.
    static Stream stream(std::shared_ptr<const Recording> recording, std::size_t core, CoreKind kind);

private:
    struct Entry {
        const Instruction* instruction;
        Bytes global_offset;
    };
    static constexpr std::size_t recent_slots = 4093;

    std::deque<Instruction> distinct_;
    std::vector<const Instruction*> recent_{recent_slots};  ///< by their hash
    std::vector<std::vector<Entry>> cores_;
    Count instructions_ = 0;
};

}  // namespace cubesim::ascendc
