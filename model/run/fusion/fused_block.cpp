#include "model/run/fusion/fused_block.hpp"

#include <algorithm>
#include <set>

#include "model/run/fusion/fuser.hpp"

namespace cubesim {
namespace {

/// Fusing a block takes as long as a few runs of it.
constexpr Count uses_before_fusing = 3;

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

std::any FusedBlock::analyse(std::span<const Instruction> instructions) {
    const auto is_vector = [](const Instruction& each) { return std::holds_alternative<VectorOp>(each); };
    return std::ranges::any_of(instructions, is_vector) ? std::any(std::make_shared<FusedBlock>()) : std::any();
}

std::span<const FusedStep> FusedBlock::steps_of(const CodeBlock& block) {
    FusedBlock* fused = fusion_of(block);
    if (fused == nullptr) return {};
    if (fused->uses_ < uses_before_fusing) {
        ++fused->uses_;
        return {};
    }
    std::call_once(fused->fusing_, [&] {
        UbBytes live({0, largest_local_size});
        fused->steps_ = fuse(block.instructions, live);
    });
    return fused->steps_;
}

void FusedBlock::fuse_all(const CheckedProgram& program) {
    for (const Launch& launch : program.launches()) {
        for (std::size_t member = 0; member < launch.members.size(); ++member) {
            if (launch.members[member] == CoreKind::cube) continue;
            const std::set<const CodeBlock*> blocks = blocks_of(program, launch, member);
            UbBytes inherited;
            for (const CodeBlock* block : blocks) {
                UbBytes live;
                fuse(block->instructions, live);
                inherited += live;
            }
            for (const CodeBlock* block : blocks) {
                FusedBlock* fused = fusion_of(*block);
                if (fused == nullptr) continue;
                UbBytes live = inherited;
                std::call_once(fused->fusing_, [&] { fused->steps_ = fuse(block->instructions, live); });
                fused->uses_ = uses_before_fusing;
            }
        }
    }
}

}  // namespace cubesim
