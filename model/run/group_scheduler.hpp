// Takes the cores of one group through their streams without a clock: each runs until a cross-core wait blocks it.
#pragma once

#include <functional>

#include "model/chip/soc.hpp"
#include "model/isa/cross_flags.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

class GroupScheduler {
public:
    using Execute = std::function<void(std::size_t member, const Instruction&)>;

    GroupScheduler(const Soc& soc, const Program& program, const Launch& launch, Count group);

    /// Passes legal instructions to `execute` until the streams end (true) or reach a barrier of the whole chip
    /// (false). Call it again when every group has got there. Throws ProgramError, also for a deadlock.
    bool run_phase(const Execute& execute);

private:
    struct Signal {
        void join(Signal /*other*/) {}
    };

    /// Whether the core got any further.
    bool run_core(std::size_t member, const Execute& execute);
    bool may_pass(std::size_t member, const CrossWait& wait);

    const Soc& soc_;
    const Program& program_;
    const Launch& launch_;
    Count group_;
    std::vector<StreamReader> streams_;
    CrossFlags<Signal> flags_;
    bool at_barrier_ = false;
    bool barrier_open_ = false;
};

/// After a phase, either no group waits at a barrier or all do. Throws ProgramError otherwise.
void require_all_at_barrier(const Launch& launch, Count waiting);

}  // namespace cubesim
