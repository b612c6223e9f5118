#include "model/run/fusion/fused_block.hpp"

#include <set>

#include "model/run/fusion/fuser.hpp"

namespace cubesim {
namespace {

FusedBlock* fusion_of(const CodeBlock& block) {
    const auto* fused = std::any_cast<std::shared_ptr<FusedBlock>>(&block.analysis);
    return fused != nullptr ? fused->get() : nullptr;
}

std::set<const CodeBlock*> blocks_of(const CheckedProgram& program, const Launch& launch, std::size_t member) {
    std::set<const CodeBlock*> blocks;
    for (Count group = 0; group < launch.groups; ++group) {
        for (CheckedStream stream = program.open(launch, group, member); stream.peek() != nullptr;) {
            blocks.insert(&stream.block());
            stream.advance(stream.block().instructions.size());
        }
    }
    return blocks;
}

}  // namespace

/// All blocks of one member of a launch's groups.
struct FusedBlock::Siblings {
    /// The bytes of UB that any of them may read before it has written them.
    const UbBytes& inherited() {
        std::call_once(once, [this] {
            for (const CodeBlock* block : blocks) bytes += live_at_start(block->instructions);
        });
        return bytes;
    }

    std::set<const CodeBlock*> blocks;
    std::once_flag once;
    UbBytes bytes;
};

std::any FusedBlock::analyse(std::span<const Instruction> instructions) {
    // Roughly what fusing saves in each run and what it costs, in nanoseconds of the host.
    Count saved = 0;
    Count fusing = 0;
    bool has_vector_work = false;
    for (const Instruction& instruction : instructions) {
        has_vector_work |= std::holds_alternative<VectorOp>(instruction);
        for_each_access(instruction, [&](const Access& access) {
            if (access.start.space != Space::ub) return;
            saved += 5 + access.total() / 128;
            fusing += 500 + (access.pitch > access.bytes ? 200 * access.rows : 0);
        });
    }
    return has_vector_work ? std::any(std::make_shared<FusedBlock>(ceil_div(fusing, saved))) : std::any();
}

std::span<const FusedStep> FusedBlock::steps_of(const CodeBlock& block) {
    FusedBlock* fused = fusion_of(block);
    if (fused == nullptr) return {};
    if (fused->plain_runs_left_ > 0) {
        --fused->plain_runs_left_;
        return {};
    }
    std::call_once(fused->fusing_, [&] {
        fused->steps_ = fuse(block.instructions,
                             fused->siblings_ ? fused->siblings_->inherited() : UbBytes({0, largest_local_size}));
    });
    return fused->steps_;
}

void FusedBlock::note_all_blocks(const CheckedProgram& program) {
    for (const Launch& launch : program.launches()) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            const auto siblings = std::make_shared<Siblings>();
            siblings->blocks = blocks_of(program, launch, member);
            for (const CodeBlock* block : siblings->blocks) {
                if (FusedBlock* fused = fusion_of(*block)) fused->siblings_ = siblings;
            }
        }
    }
}

}  // namespace cubesim
