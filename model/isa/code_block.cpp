#include "model/isa/code_block.hpp"

#include <algorithm>

namespace cubesim {
namespace {

/// These bound the time of a search, and the memory of a program in which nothing repeats.
constexpr std::size_t max_latest_blocks = 32;
constexpr std::size_t max_cached_instructions = 1 << 17;

}  // namespace

bool Batch::recall() {
    recalled = known != nullptr ? known->find(name) : nullptr;
    if (recalled != nullptr) state = recalled->state;
    return recalled != nullptr;
}

std::size_t BlockCache::NameHash::operator()(const std::vector<Count>& name) const {
    std::size_t hash = 0;
    for (const Count part : name) hash = hash * 33 + static_cast<std::size_t>(part);
    return hash;
}

std::shared_ptr<const CodeBlock> BlockCache::find(const std::vector<Instruction>& code) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(latest_, code, &CodeBlock::instructions);
    if (found == latest_.end()) return nullptr;
    latest_.splice(latest_.begin(), latest_, found);
    return *found;
}

const NamedBlock* BlockCache::find(const std::vector<Count>& name) {
    const std::scoped_lock lock(mutex_);
    const auto found = named_.find(name);
    return found == named_.end() ? nullptr : &found->second;
}

void BlockCache::add(std::shared_ptr<const CodeBlock> block) {
    const std::scoped_lock lock(mutex_);
    latest_instructions_ += latest_.emplace_front(std::move(block))->instructions.size();
    for (; latest_.size() > max_latest_blocks || latest_instructions_ > max_cached_instructions; latest_.pop_back())
        latest_instructions_ -= latest_.back()->instructions.size();
}

void BlockCache::add(const std::vector<Count>& name, NamedBlock named) {
    const std::scoped_lock lock(mutex_);
    named_instructions_ += named.block.code->instructions.size() + name.size();
    if (named_instructions_ <= max_cached_instructions) named_.emplace(name, std::move(named));
}

}  // namespace cubesim
