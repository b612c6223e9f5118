#include "model/check/hazard_check.hpp"

#include <deque>

#include "base/error.hpp"
#include "model/check/access_history.hpp"
#include "model/check/junk_tracker.hpp"
#include "model/check/ordering.hpp"
#include "model/isa/listing.hpp"
#include "model/run/group_scheduler.hpp"

namespace cubesim {
namespace {

struct CheckedCore {
    CheckedCore(ShadowMemory& memory, CoreKind kind) : junk(memory, kind) {}

    JunkTracker junk;
    std::array<AccessHistory, local_space_count> history;
};

struct CheckedGroup {
    GroupScheduler scheduler;
    GroupOrdering ordering;
    std::deque<CheckedCore> cores;
};

class LaunchCheck {
public:
    LaunchCheck(const Soc& soc, const Program& program, const Launch& launch, ShadowMemory& memory)
        : program_(program), launch_(launch), memory_(memory), gm_history_(program.regions.size()) {
        for (Count group = 0; group < launch.groups; ++group) {
            groups_.push_back({{soc, program, launch, group}, {soc, program.regions, launch.members.size()}});
        }
    }

    void run() {
        for (Count waiting = launch_.groups; waiting > 0;) {
            waiting = 0;
            for (Count group = 0; group < launch_.groups; ++group) waiting += run_phase(group) ? 0 : 1;
            require_all_at_barrier(launch_, waiting);
        }
    }

private:
    bool run_phase(Count index) {
        CheckedGroup& group = groups_[index];
        while (group.cores.size() < launch_.members.size())
            group.cores.emplace_back(memory_, launch_.members[group.cores.size()]);
        if (!group.scheduler.run_phase(
                [&](std::size_t member, const Instruction& next) { check(index, member, next); }))
            return false;
        group.ordering.finish();
        group.cores.clear();
        return true;
    }

    void check(Count group, std::size_t member, const Instruction& instruction) {
        const VectorClock& clock = groups_[group].ordering.advance(member, instruction);
        CheckedCore& core = groups_[group].cores[member];
        const Pipe pipe = pipe_of(instruction);
        for_each_access(instruction, [&](const Access& access) {
            const bool global = access.start.space == Space::gm;
            if (global && program_.regions[access.start.region].is_input()) return;
            AccessHistory& history =
                global ? gm_history_[access.start.region] : core.history[static_cast<std::size_t>(access.start.space)];
            const Touch touch{group, member, pipe, clock.finished[member][pipe], access.use, mnemonic_of(instruction)};
            history.record(access, touch, [&](const Touch& earlier) {
                if (has_finished(earlier, group, clock)) return;
                throw ProgramError("race on {}: no flag orders {} after the {} by {} on {} of {}",
                                   describe(access.start, program_.regions), describe(instruction, program_.regions),
                                   earlier.use == Use::read ? "read" : "write", earlier.mnemonic, name_of(earlier.pipe),
                                   launch_.core_name(earlier.group, earlier.member));
            });
        });
        core.junk.follow(instruction);
    }

    /// Groups know of each other only what they had finished when they arrived at a barrier.
    bool has_finished(const Touch& earlier, Count group, const VectorClock& clock) const {
        if (earlier.group != group && clock.barriers == 0) return false;
        const VectorClock& known =
            earlier.group == group ? clock : groups_[earlier.group].ordering.arrivals().at(clock.barriers - 1);
        return earlier.serial <= known.finished[earlier.member][earlier.pipe];
    }

    const Program& program_;
    const Launch& launch_;
    ShadowMemory& memory_;
    std::deque<CheckedGroup> groups_;
    std::vector<AccessHistory> gm_history_;
};

}  // namespace

void check_program(const Soc& soc, const Program& program) {
    ShadowMemory memory(soc, program.regions);
    for (const Launch& launch : program.launches) LaunchCheck(soc, program, launch, memory).run();
    memory.check_outputs();
}

}  // namespace cubesim
