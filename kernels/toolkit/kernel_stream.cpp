#include "kernels/toolkit/kernel_stream.hpp"

#include <algorithm>

namespace cubesim {

Batch& BlockWriter::flush() {
    batch_.name.clear();
    batch_.instructions = std::exchange(core_.batch(), {});
    return batch_;
}

Batch& BlockWriter::write(const Pattern& pattern, std::function<void()> run) {
    std::vector<Count> name = pattern.key;
    if (!name.empty()) {
        std::vector<Count> state = skipped_.empty() ? core_.state() : batch_.state;
        name.insert(name.end(), state.begin(), state.end());
        for (const Address& origin : pattern.origins) {
            batch_.origins.resize(std::max(batch_.origins.size(), origin.region + 1));
            batch_.origins[origin.region] = origin.offset;
        }
        batch_.name.swap(name);
        if (batch_.recall()) {
            skipped_.erase(std::ranges::find(skipped_, state, &Skipped::state_before), skipped_.end());
            skipped_.push_back({std::move(state), std::move(run)});
            return batch_;
        }
        batch_.name.swap(name);
    }

    std::vector<Instruction> pending = std::exchange(core_.batch(), {});
    for (const Skipped& piece : std::exchange(skipped_, {})) piece.run();
    core_.batch() = std::move(pending);
    core_.batch().reserve(last_size_);
    run();
    last_size_ = flush().instructions.size();
    if (!name.empty()) batch_.state = core_.state();
    batch_.name = std::move(name);
    return batch_;
}

}  // namespace cubesim
