// Runs a kernel's C++ on every core of a launch, and records its program. The cores take turns on the calling thread.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <set>

#include "frontends/ascendc/runtime/core.hpp"
#include "frontends/ascendc/runtime/global_memory.hpp"
#include "frontends/ascendc/runtime/recording.hpp"
#include "model/isa/cross_flags.hpp"

namespace cubesim::ascendc {

struct Kernel {
    Launch launch;  ///< without its streams
    std::function<void(CoreKind)> run;
    std::vector<NamedPointer> arguments;
    bool auto_sync = true;
    bool has_cross_flags = true;  ///< whether they work on a device under the type that it declares
};

class RunningLaunch {
public:
    /// Throws ProgramError if the chip cannot take the launch.
    RunningLaunch(const Kernel& kernel, const Soc& soc, const device::Stream& stream);

    /// Throws ProgramError for a deadlock. Any other fault ends the process where it arises.
    void run();

    /// Most kernels never look at what they compute. Their instructions are only recorded, and finish_computing() then
    /// spreads them over the host's threads. Once a kernel does look, each is executed as it is issued.
    bool is_computing() const { return is_computing_; }
    /// From within a core. Executes all that has been recorded, in the order of its issue.
    void start_computing();
    /// For a launch that has passed the hazard check.
    void finish_computing(int threads);

    const Launch& shape() const { return program.launches.front(); }

    void cross_set(Core& core, const CrossSet& set);
    /// Lets the other cores run until it can pass.
    void cross_wait(Core& core, const CrossWait& wait);

    const Kernel& kernel;
    const std::shared_ptr<Recording> recording;
    Program program;
    const CheckedProgram checked;
    ChipState chip;
    GlobalMemory memory;
    InputLayouts inputs;
    std::set<std::string_view> caveats;  ///< why a device's values may differ
    /// The first use of a scalar store without a flag. The hazard check takes such a store to be finished at once.
    std::optional<ProgramError> unflagged_store;

private:
    struct Nothing {
        void join(Nothing /*other*/) {}
    };
    struct Group {
        Count number;
        CrossFlags<Nothing> flags;
        std::deque<Core> cores;
    };

    /// A core has run until its recording had so many instructions.
    struct Turn {
        std::size_t core;
        std::size_t end;
    };

    void end_turn(const Core& core);
    Group& group_of(const Core& core);
    bool run_group(Group& group);
    [[noreturn]] void refuse_deadlock();

    ChipBarriers<Nothing> barriers_;
    std::list<Group> groups_;  ///< that have started and not ended
    Count cross_sets_ = 0;
    bool is_computing_ = false;
    std::vector<Turn> turns_;  ///< until then
};

}  // namespace cubesim::ascendc
