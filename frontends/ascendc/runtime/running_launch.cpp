#include "frontends/ascendc/runtime/running_launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "frontends/ascendc/runtime/call_sites.hpp"
#include "frontends/ascendc/runtime/traps.hpp"
#include "model/run/fusion/fused_block.hpp"
#include "model/run/launch_execution.hpp"
#include "model/text/listing.hpp"

namespace cubesim::ascendc {
namespace {

Program program_of(Launch launch, const std::shared_ptr<const Recording>& recording) {
    launch.stream = [recording, members = launch.members](Count group, std::size_t member) {
        return Recording::stream(recording, group * members.size() + member, members[member]);
    };
    return {.launches = {std::move(launch)}, .sources = source_chains};
}

}  // namespace

RunningLaunch::RunningLaunch(const Kernel& kernel, const Soc& soc, const device::Stream& stream)
    : kernel(kernel),
      recording(std::make_shared<Recording>(std::min(kernel.launch.groups, max_launch_groups) *
                                            kernel.launch.members.size())),
      program(program_of(kernel.launch, recording)),
      checked(soc, program, FusedBlock::analyse),
      chip{soc, {}, stream.overflow},
      memory(stream.device, kernel.arguments, program.regions, chip,
             {.on_loads =
                  [this] {
                      for (Group& group : groups_) group.cores.front().units().settle();
                  },
              .on_values = [this] { start_computing(); }}),
      inputs(chip, program.regions, {}),
      barriers_(shape()) {}

/// A group runs for as long as it can, so that its buffers stay in the host's cache. Returns whether it has ended.
bool RunningLaunch::run_group(Group& group) {
    Count sets_before = 0;
    do {
        sets_before = cross_sets_;
        for (Core& core : group.cores) {
            if (core.fiber().has_ended()) continue;
            core.resume();
            end_turn(core);
        }
    } while (cross_sets_ != sets_before);
    return std::ranges::all_of(group.cores, [](Core& core) { return core.fiber().has_ended(); });
}

void RunningLaunch::run() {
    const KernelTraps traps;
    const Count at_once = groups_at_once(shape(), chip.soc);
    for (Count started = 0; started < shape().groups || !groups_.empty();) {
        const Count before = recording->instructions();
        const std::size_t ended = groups_.remove_if([this](Group& group) { return run_group(group); });
        const Count started_before = started;
        for (; started < shape().groups && std::ssize(groups_) < at_once; ++started) {
            Group& group = groups_.emplace_back(started, CrossFlags<Nothing>(shape().members.size()));
            for (std::size_t member = 0; member < shape().members.size(); ++member)
                group.cores.emplace_back(*this, started, member);
            if (run_group(group)) groups_.pop_back();
        }
        const auto may_go_on = [](Core& core) { return !core.fiber().has_ended() && !core.blocked_at; };
        const auto has_such_a_core = [&](Group& group) { return std::ranges::any_of(group.cores, may_go_on); };
        if (recording->instructions() == before && ended == 0 && started == started_before &&
            std::ranges::none_of(groups_, has_such_a_core))
            refuse_deadlock();
    }
    memory.settle(*recording);
}

void RunningLaunch::end_turn(const Core& core) {
    if (!is_computing_) turns_.push_back({core.index, recording->size_of_core(core.index)});
}

void RunningLaunch::start_computing() {
    if (is_computing_) return;
    end_turn(*Core::running());
    is_computing_ = true;
    std::map<std::size_t, DeferringCore*> live;
    for (Group& group : groups_) {
        for (Core& core : group.cores) live[core.index] = &core.units();
    }
    const std::vector<CoreKind>& members = shape().members;
    std::map<std::size_t, DeferringCore> ended;
    std::map<std::size_t, std::size_t> executed;
    for (const auto [core, end] : std::exchange(turns_, {})) {
        DeferringCore& units =
            live.contains(core) ? *live[core]
                                : ended.try_emplace(core, chip, inputs, members[core % members.size()]).first->second;
        for (std::size_t& next = executed[core]; next < end; ++next) units.run(recording->at(core, next));
        if (end == recording->size_of_core(core)) ended.erase(core);
    }
}

void RunningLaunch::finish_computing(int threads) {
    if (!is_computing_) execute_launch(checked, shape(), chip, inputs, threads);
}

RunningLaunch::Group& RunningLaunch::group_of(const Core& core) {
    return *std::ranges::find(groups_, core.group, &Group::number);
}

void RunningLaunch::cross_set(Core& core, const CrossSet& set) {
    if (!has_pipe(core.kind, set.pipe)) return;
    core.emit(set);
    ++cross_sets_;
    if (set.scope != Scope::group) core.barriers_entered[set.id].push_back(set.scope);
    if (set.scope == Scope::chip) {
        barriers_.arrive(core.group, core.member, set.id, {});
    } else if (group_of(core).flags.set(core.member, set.id, {}, set.scope) > max_pending_cross_sets) {
        throw ProgramError("{} can overflow its counter, which holds {} sets that have not been awaited",
                           describe(set, {}), max_pending_cross_sets);
    }
}

void RunningLaunch::cross_wait(Core& core, const CrossWait& wait) {
    core.emit(wait);
    const auto passes = [&] {
        return wait.scope == Scope::chip ? barriers_.pass(core.group, core.member, wait.id).has_value()
                                         : group_of(core).flags.take(core.member, wait.id, wait.scope).has_value();
    };
    for (core.blocked_at = wait; !passes();) core.fiber().pause();
    core.blocked_at.reset();
}

void RunningLaunch::refuse_deadlock() {
    std::map<std::pair<Count, std::string>, std::vector<std::string>> waiting;
    for (const Group& group : groups_) {
        for (const Core& core : group.cores) {
            if (core.blocked_at) waiting[{core.line, describe(*core.blocked_at, {})}].push_back(core.name());
        }
    }
    std::string places;
    for (const auto& [wait, cores] : waiting) {
        places += fmt::format("\n  {}{} at {}{}", cores.front(),
                              cores.size() > 1 ? fmt::format(" and {} more wait", cores.size() - 1) : " waits",
                              wait.second, line_note(wait.first));
    }
    throw error_at(waiting.begin()->first.first, "deadlock: no core will set the flags that these wait for:{}", places);
}

}  // namespace cubesim::ascendc
