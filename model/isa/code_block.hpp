// A kernel issues the same few runs of instructions again and again, on every core, and only their offsets in global
// memory change. Without those offsets such a run is a block of code, which is checked and analysed once.
#pragma once

#include <any>
#include <list>
#include <memory>
#include <mutex>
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
    return address != nullptr && address->space == Space::gm ? address : nullptr;
}

struct CodeBlock {
    const Launch* launch;  ///< with `core`, where it is known to be legal
    CoreKind core;
    std::vector<Instruction> instructions;  ///< each global offset is 0
    std::vector<std::size_t> global;        ///< the instructions that have one, and last the number of all
    std::any analysis;                      ///< what the program's reader makes of it
};

/// A block as a core issues it.
struct PlacedBlock {
    std::shared_ptr<const CodeBlock> code;
    std::vector<Bytes> offsets;  ///< one for each of its global addresses
};

/// The blocks that were used last. Blocks are known by their instructions alone, so no kernel has to say, or can be
/// wrong about, which of them repeat. Threads may share it.
class BlockCache {
public:
    /// Null if it has none.
    std::shared_ptr<const CodeBlock> find(const Launch& launch, CoreKind core, const std::vector<Instruction>& code);
    void add(std::shared_ptr<const CodeBlock> block);
    void clear();

private:
    std::mutex mutex_;
    std::list<std::shared_ptr<const CodeBlock>> blocks_;  ///< the latest first
    std::size_t instructions_ = 0;
};

}  // namespace cubesim
