// The executor's analysis of a block: its instructions as fewer steps, most of which are chains.
#pragma once

#include <atomic>
#include <memory>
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

/// A block is fused once its runs so far would have repaid that. Threads may share it.
class FusedBlock {
public:
    explicit FusedBlock(Count plain_runs) : plain_runs_left_(plain_runs) {}

    /// For CheckedProgram.
    static std::any analyse(std::span<const Instruction> instructions);

    /// Empty if the block is not fused, or not yet. Call it once each time that a core starts the block.
    static std::span<const FusedStep> steps_of(const CodeBlock& block);

    /// For a program that keeps its blocks, before they run. With all of a core's blocks known, one need not leave in
    /// UB what none of them reads.
    static void note_all_blocks(const CheckedProgram& program);

private:
    struct Siblings;

    std::atomic<Count> plain_runs_left_;
    std::shared_ptr<Siblings> siblings_;  ///< null if any block may follow
    std::once_flag fusing_;
    std::vector<FusedStep> steps_;
};

}  // namespace cubesim
