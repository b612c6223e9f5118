#include "model/isa/code_block.hpp"

#include <algorithm>

namespace cubesim {

std::shared_ptr<const CodeBlock> BlockCache::find(const Launch& launch, CoreKind core,
                                                  const std::vector<Instruction>& code) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(blocks_, [&](const auto& block) {
        return block->launch == &launch && block->core == core && block->instructions == code;
    });
    if (found == blocks_.end()) return nullptr;
    blocks_.splice(blocks_.begin(), blocks_, found);
    return *found;
}

/// The limits bound the time of a search, and the memory of a program in which nothing repeats.
void BlockCache::add(std::shared_ptr<const CodeBlock> block) {
    constexpr std::size_t max_blocks = 64;
    constexpr std::size_t max_instructions = 1 << 17;
    const std::scoped_lock lock(mutex_);
    instructions_ += blocks_.emplace_front(std::move(block))->instructions.size();
    for (; blocks_.size() > max_blocks || instructions_ > max_instructions; blocks_.pop_back())
        instructions_ -= blocks_.back()->instructions.size();
}

void BlockCache::clear() {
    const std::scoped_lock lock(mutex_);
    blocks_.clear();
    instructions_ = 0;
}

}  // namespace cubesim
