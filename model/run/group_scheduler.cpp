#include "model/run/group_scheduler.hpp"

#include "base/error.hpp"
#include "model/isa/legality.hpp"
#include "model/isa/listing.hpp"

namespace cubesim {

GroupScheduler::GroupScheduler(const Soc& soc, const Program& program, const Launch& launch, Count group)
    : soc_(soc), program_(program), launch_(launch), group_(group), flags_(launch.members.size()) {
    for (std::size_t member = 0; member < launch.members.size(); ++member)
        streams_.emplace_back(launch.stream(group, member));
}

bool GroupScheduler::run_phase(const Execute& execute) {
    barrier_open_ = std::exchange(at_barrier_, false);
    for (bool progress = true; progress;) {
        progress = false;
        for (std::size_t member = 0; member < streams_.size(); ++member) {
            try {
                progress |= run_core(member, execute);
            } catch (const ProgramError& error) {
                throw ProgramError("{}: {}", launch_.core_name(group_, member), error.what());
            }
        }
    }
    if (at_barrier_) return false;

    std::string waiting;
    for (std::size_t member = 0; member < streams_.size(); ++member) {
        if (const Instruction* wait = streams_[member].peek()) {
            waiting +=
                fmt::format("\n  {} waits at {}", launch_.core_name(group_, member), describe(*wait, program_.regions));
        }
    }
    if (!waiting.empty()) throw ProgramError("deadlock:{}", waiting);
    return true;
}

bool GroupScheduler::run_core(std::size_t member, const Execute& execute) {
    bool progress = false;
    for (StreamReader& stream = streams_[member]; const Instruction* instruction = stream.peek(); stream.advance()) {
        check_legal(*instruction, launch_.members[member], soc_, program_.regions);
        if (const auto* wait = std::get_if<CrossWait>(instruction); wait != nullptr && !may_pass(member, *wait)) break;
        execute(member, *instruction);
        progress = true;
        // A core runs as far ahead here as it ever could, so this is the most that a counter can reach.
        const auto* set = std::get_if<CrossSet>(instruction);
        if (set != nullptr && set->scope == Scope::group && flags_.set(member, set->id, {}) > most_pending_cross_sets) {
            throw ProgramError("{} can overflow its counter", describe(*instruction, program_.regions));
        }
    }
    return progress;
}

bool GroupScheduler::may_pass(std::size_t member, const CrossWait& wait) {
    if (wait.scope == Scope::group) return flags_.take(member, wait.id).has_value();
    at_barrier_ = !std::exchange(barrier_open_, false);
    return !at_barrier_;
}

void require_all_at_barrier(const Launch& launch, Count waiting) {
    if (waiting == 0 || waiting == launch.groups) return;
    throw ProgramError("deadlock: {} of {} cores wait at a barrier that the others never reach", waiting,
                       launch.groups);
}

}  // namespace cubesim
