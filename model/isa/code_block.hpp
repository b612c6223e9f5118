// A kernel issues the same few runs of instructions again and again, on every core, and only their offsets in global
// memory change. Without those offsets such a run is a block of code, which is checked and analysed once.
#pragma once

#include <any>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "model/isa/program.hpp"

namespace cubesim {

/// The operand that lies in global memory, or null.
inline Address* global_address(Instruction& instruction) {
    Address* address = nullptr;
    if (auto* op = std::get_if<Copy>(&instruction)) address = op->src.space == Space::gm ? &op->src : &op->dst;
    if (auto* op = std::get_if<Nd2Nz>(&instruction)) address = &op->src;
    if (auto* op = std::get_if<Fixpipe>(&instruction)) address = &op->dst;
    if (auto* op = std::get_if<ScalarLoad>(&instruction)) address = &op->src;
    if (auto* op = std::get_if<ScalarStore>(&instruction)) address = &op->dst;
    return address != nullptr && address->space == Space::gm ? address : nullptr;
}

/// An instruction of a block that reaches global memory.
struct GlobalUse {
    std::size_t position;
    std::size_t region = 0;
    Bytes checked = 0;     ///< an offset at which it is legal
    Bytes max_offset = 0;  ///< at which it still ends within its region

    /// No rule asks more of an address in global memory than that it starts a block of 32 bytes.
    bool surely_allows(Bytes offset) const {
        return offset >= 0 && offset <= max_offset && (offset - checked) % data_block_bytes == 0;
    }
};

struct CodeBlock {
    std::vector<Instruction> instructions;  ///< each global offset is 0
    std::vector<GlobalUse> global;          ///< and last, one whose position is the end
    std::any analysis;                      ///< what the program's reader makes of it
};

/// A block as a core issues it.
struct PlacedBlock {
    std::shared_ptr<const CodeBlock> code;
    std::vector<Bytes> offsets;  ///< one for each of its global addresses
};

struct NamedBlock {
    PlacedBlock block;  ///< at origins of 0
    std::vector<Count> state;
};

/// The blocks that are known to be legal on one member of a launch's groups. Threads may share it.
class BlockCache {
public:
    /// Each gives null if there is none.
    std::shared_ptr<const CodeBlock> find(const std::vector<Instruction>& code);
    const NamedBlock* find(const std::vector<Count>& name);

    void add(std::shared_ptr<const CodeBlock> block);
    void add(const std::vector<Count>& name, NamedBlock named);

private:
    struct NameHash {
        std::size_t operator()(const std::vector<Count>& name) const;
    };

    std::mutex mutex_;
    std::list<std::shared_ptr<const CodeBlock>> latest_;
    std::unordered_map<std::vector<Count>, NamedBlock, NameHash> named_;
    std::size_t latest_instructions_ = 0;
    std::size_t named_instructions_ = 0;
};

}  // namespace cubesim
