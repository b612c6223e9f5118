// A short program that runs many times spends most of its time being generated and checked. A memo keeps the
// instructions that passed, in the order in which they ran.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "model/isa/instruction.hpp"

namespace cubesim {

/// For one program on one chip. Threads may share it.
class ProgramMemo {
public:
    struct Step {
        std::size_t member = 0;
        Instruction instruction;
    };
    using GroupSteps = std::vector<Step>;
    using LaunchSteps = std::vector<GroupSteps>;
    using Steps = std::vector<LaunchSteps>;

    /// Null until a run has left them.
    std::shared_ptr<const Steps> steps() const {
        const std::scoped_lock lock(mutex_);
        return steps_;
    }

    /// Whether this run should leave its steps. Only the second is asked to, so a single call keeps no memory.
    bool wants_steps() {
        const std::scoped_lock lock(mutex_);
        return ++runs_ == 2;
    }

    /// Does nothing while the memos of this process hold as much as they may.
    void keep(Steps steps, Count count);

private:
    mutable std::mutex mutex_;
    std::shared_ptr<const Steps> steps_;
    Count runs_ = 0;
};

}  // namespace cubesim
