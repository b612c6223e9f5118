// The executor's analysis of a block: its instructions as fewer steps, most of which are chains.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "model/isa/checked_program.hpp"
#include "model/run/fusion/row_chain.hpp"

namespace cubesim {

struct FusedStep {
    std::size_t position = 0;  ///< of its instruction; of a chain, where it ends in the block's order
    std::size_t global = 0;    ///< how many instructions before that one reach global memory
    bool joins_cores = false;  ///< a cross-core flag, which no work is moved past
    std::optional<RowChain> chain;
};

/// Threads may share it.
class FusedBlock {
public:
    /// For CheckedProgram. It leaves the work until the block is seen to recur.
    static std::any analyse(std::span<const Instruction> instructions);

    /// Empty if the block is not fused, or not yet. Call it once each time that a core starts the block.
    static std::span<const FusedStep> steps_of(const CodeBlock& block);

    /// For a program that keeps its blocks. With all of them known, one need not leave in UB what none of them reads.
    static void fuse_all(const CheckedProgram& program);

private:
    std::atomic<Count> uses_ = 0;
    std::once_flag fusing_;
    std::vector<FusedStep> steps_;
};

}  // namespace cubesim
