#include "kernels/toolkit/kernel_stream.hpp"

#include <algorithm>

#include "model/isa/code_block.hpp"

namespace cubesim {

Batch& BlockWriter::flush() {
    batch_.name.clear();
    batch_.instructions = std::exchange(core_.batch(), {});
    return batch_;
}

Batch& BlockWriter::write(const Pattern& pattern, std::function<void()> run) {
    std::vector<Count>& name = batch_.name;
    name = pattern.key;
    if (!name.empty()) {
        std::vector<Count> state = skipped_.empty() ? core_.state() : batch_.state;
        name.insert(name.end(), state.begin(), state.end());
        for (const Address& origin : pattern.origins) {
            if (origin.region >= batch_.origins.size()) batch_.origins.resize(origin.region + 1);
            batch_.origins[origin.region] = origin.offset;
        }
        if (batch_.recall()) {
            last_size_ = batch_.recalled->block.code->instructions.size();
            skipped_.erase(std::ranges::find(skipped_, state, &Skipped::state_before), skipped_.end());
            skipped_.push_back({std::move(state), std::move(run)});
            return batch_;
        }
    }

    std::vector<Instruction>& written = core_.batch();
    written.reserve(last_size_);
    const auto pending = std::ssize(written);
    for (const Skipped& piece : std::exchange(skipped_, {})) {
        piece.run();
        written.erase(written.begin() + pending, written.end());
    }
    run();
    last_size_ = written.size();
    batch_.instructions = std::exchange(written, {});
    if (!name.empty()) batch_.state = core_.state();
    return batch_;
}

}  // namespace cubesim
