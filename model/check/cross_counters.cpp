#include "model/check/cross_counters.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "model/text/listing.hpp"

namespace cubesim {
namespace {

constexpr auto counter_limit = static_cast<std::size_t>(max_pending_cross_sets);
constexpr std::string_view overflows =
    "can overflow its counter, which holds 15: nothing orders it after an XWAIT that makes room";

}  // namespace

CrossCounters::CrossCounters(const Launch& launch, WaitLimits& limits)
    : launch_(launch), limits_(limits), counters_(launch.groups * launch.members.size()) {}

std::size_t CrossCounters::Counter::waits_of(Scope scope) const {
    return waits.empty() ? 0 : scope == Scope::group ? waits.back().of_group : waits.back().of_chip;
}

std::vector<std::size_t> CrossCounters::partners_of(std::size_t core) const {
    if (core % members() != 0) return {core - core % members()};
    std::vector<std::size_t> vector_cores;
    for (std::size_t member = 1; member < members(); ++member) vector_cores.push_back(core + member);
    return vector_cores;
}

std::vector<ChipClock>& CrossCounters::rounds_of(std::size_t core, Count id) {
    return rounds_[kind_of(core) == CoreKind::vector ? 1 : 0][id];
}

void CrossCounters::use_barrier(std::size_t core, const Instruction& instruction, Count line, Count id, Scope scope) {
    if (scope != Scope::group && std::exchange(counters_[core][id].barrier, scope).value_or(scope) != scope)
        throw fault(core, instruction, line,
                    "shares its id between barriers of the chip and of a pair, which is not modelled");
}

/// Whichever n have fired, each pipe has got at least as far as the n-th smallest of their clocks says. So this is an
/// insertion sort, of all the pipes at once.
void CrossCounters::set(std::size_t core, const CrossSet& set, Count line, const VectorClock& clock) {
    use_barrier(core, set, line, set.id, set.scope);
    Counter& counter = counters_[core][set.id];
    Sender& sender = set.scope == Scope::group ? counter.to_group : counter.to_chip;
    const std::size_t index = sender.sets.size();
    sender.sets.emplace_back(set, line);
    sender.proved.push_back(clock);
    std::size_t at = index;
    for (; at > 0 && !sender.proved[at].includes(sender.proved[at - 1]); --at) {
        if (index - at == counter_limit) refuse(core, sender, index, overflows);
        const VectorClock earlier = sender.proved[at - 1];
        sender.proved[at - 1].meet(sender.proved[at]);
        sender.proved[at].join(earlier);
    }
    if (set.scope == Scope::group) return;
    if (index >= counter.waits.size() + counter_limit) refuse(core, sender, index, overflows);
    std::vector<ChipClock>& rounds = rounds_of(core, set.id);
    rounds.resize(std::min(rounds.size(), at));
}

VectorClock CrossCounters::wait(std::size_t core, const CrossWait& wait, Count line, Serial serial) {
    use_barrier(core, wait, line, wait.id, wait.scope);
    Counter& counter = counters_[core][wait.id];
    Wait next{wait, line, serial, counter.waits_of(Scope::group), counter.waits_of(Scope::chip), {}};
    ++(wait.scope == Scope::group ? next.of_group : next.of_chip);
    next.proved = proved_at(core, next);
    if (const auto limit = limits_.find({core, wait.id, counter.waits.size()}); limit != limits_.end())
        next.proved.meet(limit->second);
    return counter.waits.emplace_back(std::move(next)).proved;
}

/// An addition takes an XSET from each core that has a part in it.
std::size_t CrossCounters::additions(std::size_t core, Count id, Scope scope) const {
    std::optional<std::size_t> fewest;
    const auto count = [&](const Sender& sender) {
        fewest = std::min(fewest.value_or(sender.sets.size()), sender.sets.size());
    };
    if (scope == Scope::group) {
        for (const std::size_t partner : partners_of(core)) count(counters_[partner][id].to_group);
    } else if (joins_pair(core, id)) {
        for (const std::size_t peer : partners_of(core - core % members())) count(counters_[peer][id].to_chip);
    } else {
        for (std::size_t peer = 0; peer < counters_.size() && fewest != 0U; ++peer) {
            if (kind_of(peer) == kind_of(core)) count(counters_[peer][id].to_chip);
        }
    }
    return fewest.value_or(0);
}

VectorClock CrossCounters::proved_by(std::size_t core, Count id, Scope scope, std::size_t count) {
    VectorClock proved;
    if (count == 0) return proved;
    if (scope == Scope::group) {
        for (const std::size_t partner : partners_of(core))
            proved.join(counters_[partner][id].to_group.proved[count - 1]);
        return proved;
    }
    if (joins_pair(core, id)) {
        for (const std::size_t peer : partners_of(core - core % members()))
            proved.join(counters_[peer][id].to_chip.proved[count - 1]);
        return proved;
    }
    std::vector<ChipClock>& rounds = rounds_of(core, id);
    while (rounds.size() < count) rounds.push_back(round(kind_of(core), id, rounds.size()));
    return {(*rounds[count - 1].groups)[core / members()], rounds[count - 1]};
}

ChipClock CrossCounters::round(CoreKind kind, Count id, std::size_t index) const {
    std::vector<GroupClock> groups(launch_.groups);
    ChipClock hearsay;
    for (std::size_t peer = 0; peer < counters_.size(); ++peer) {
        if (kind_of(peer) != kind) continue;
        const VectorClock& clock = counters_[peer][id].to_chip.proved[index];
        groups[peer / members()].join(clock.own);
        if (hearsay.groups != clock.others.groups) hearsay.join(clock.others);
    }
    hearsay.join({std::make_shared<const std::vector<GroupClock>>(std::move(groups))});
    return hearsay;
}

/// The hardware ignores the scope that an XWAIT names, so additions from one scope can stand in for the other's.
VectorClock CrossCounters::proved_at(std::size_t core, const Wait& wait) {
    const Count id = wait.wait.id;
    VectorClock proved = proved_by(core, id, Scope::group, wait.of_group);
    proved.join(proved_by(core, id, Scope::chip, wait.of_chip));
    const auto let_stand_in = [&](Scope early, std::size_t early_count, Scope late, std::size_t late_count) {
        const std::size_t available = late_count == 0 ? 0 : additions(core, id, early);
        while (early_count < available && late_count > 0) {
            VectorClock instead = proved_by(core, id, early, ++early_count);
            if (instead.includes(proved)) return;
            instead.join(proved_by(core, id, late, --late_count));
            proved.meet(instead);
        }
    };
    let_stand_in(Scope::group, wait.of_group, Scope::chip, wait.of_chip);
    let_stand_in(Scope::chip, wait.of_chip, Scope::group, wait.of_group);
    return proved;
}

std::optional<ProgramError> CrossCounters::finish(Assumptions& assumptions) {
    std::optional<ProgramError> doubt;
    for (std::size_t core = 0; core < counters_.size(); ++core) {
        for (Count id = 0; id < cross_flag_count; ++id) {
            for (const std::size_t partner : partners_of(core)) require_room(core, id, partner);
            note_unawaited(core, id, assumptions);
            const std::vector<Wait>& waits = counters_[core][id].waits;
            for (std::size_t turn = 0; turn < waits.size(); ++turn) {
                VectorClock proved = proved_at(core, waits[turn]);
                if (proved.includes(waits[turn].proved)) continue;
                proved.meet(waits[turn].proved);
                limits_[{core, id, turn}] = proved;
                if (!doubt)
                    doubt =
                        fault(core, waits[turn].wait, waits[turn].line, "can be released by a later XSET of its id");
            }
        }
        check_interrupt();
    }
    return doubt;
}

/// Until an XWAIT passes, the counter can take every addition that is not known to come after it. After the last, it
/// takes all the rest.
void CrossCounters::require_room(std::size_t core, Count id, std::size_t partner) {
    const Counter& counter = counters_[core][id];
    const Sender& sender = counters_[partner][id].to_group;
    const std::size_t rounds = additions(core, id, Scope::chip);
    std::size_t of_group = 0;
    std::size_t of_chip = 0;
    for (std::size_t passed = 0; passed <= counter.waits.size(); ++passed) {
        const auto can_precede = [&](const VectorClock& clock) {
            return passed == counter.waits.size() ||
                   clock.own.finished[core % members()][Pipe::scalar] < counter.waits[passed].serial;
        };
        while (of_group < sender.proved.size() && can_precede(sender.proved[of_group])) ++of_group;
        while (of_chip < rounds && can_precede(proved_by(core, id, Scope::chip, of_chip + 1))) ++of_chip;
        // set() has seen to it that the barrier alone stays within the limit.
        const std::size_t room = passed + counter_limit - of_chip;
        if (of_group > room) refuse(partner, sender, room, overflows);
    }
}

/// The vendor's W4A8 kernel leaves up to four, launch after launch.
void CrossCounters::note_unawaited(std::size_t core, Count id, Assumptions& assumptions) const {
    const Counter& counter = counters_[core][id];
    const auto note = [&](const Sender& sender, std::size_t awaited) {
        if (sender.sets.size() <= awaited) return;
        assumptions.note(fmt::format("counter {}, which is left set, is cleared before the next kernel", id),
                         sender.sets[awaited].second);
    };
    for (const std::size_t partner : partners_of(core))
        note(counters_[partner][id].to_group, counter.waits_of(Scope::group));
    note(counter.to_chip, counter.waits_of(Scope::chip));
}

ProgramError CrossCounters::fault(std::size_t core, const Instruction& instruction, Count line,
                                  std::string_view words) const {
    return error_at(line, "{}: {} {}", launch_.core_name(core / members(), core % members()), describe(instruction, {}),
                    words);
}

void CrossCounters::refuse(std::size_t core, const Sender& sender, std::size_t index, std::string_view words) const {
    throw fault(core, sender.sets[index].first, sender.sets[index].second, words);
}

}  // namespace cubesim
