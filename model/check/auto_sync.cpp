#include "model/check/auto_sync.hpp"

#include <algorithm>

namespace cubesim {
namespace {

/// A pipe may overwrite what it has read, and the scalar unit has its operand before it goes on.
bool compiler_orders(const Touch& earlier, Pipe later) {
    if (earlier.pipe == later) return later == Pipe::vector && earlier.use != Use::read;
    return later == Pipe::scalar || (earlier.pipe == Pipe::scalar && earlier.use != Use::read);
}

}  // namespace

std::span<const Instruction> AutoSync::before(const Instruction& next) {
    inserted_.clear();
    awaited_store_.reset();
    const PerPipe<bool> unordered = unordered_before(next);
    for (const Pipe pipe : all_pipes) {
        if (unordered[pipe]) insert(pipe, pipe_of(next), next.line);
    }
    follow(next);
    return inserted_;
}

/// Records the accesses of `next`, and returns the pipes that it has to wait for.
PerPipe<bool> AutoSync::unordered_before(const Instruction& next) {
    const Pipe pipe = pipe_of(next);
    learn(pipe, known_[Pipe::scalar]);
    PerPipe<bool> unordered{};
    for_each_access(next, [&](const Access& access) {
        const Touch touch{.line = next.line, .serial = issued_[pipe] + 1, .pipe = pipe, .use = access.use};
        AccessHistory& history = access.start.space == Space::gm ? regions_[access.start.region] : ub_;
        history.record(access, touch, [&](const Touch& earlier, Bytes /*first*/, Bytes /*end*/) {
            const bool is_itself = earlier.pipe == pipe && earlier.serial == touch.serial;
            if (earlier.serial <= known_[pipe][earlier.pipe] || is_itself || !compiler_orders(earlier, pipe)) return;
            unordered[earlier.pipe] = true;
            if (earlier.pipe == Pipe::scalar && access.start.space == Space::ub) awaited_store_ = earlier.line;
        });
    });
    return unordered;
}

void AutoSync::insert(Pipe from, Pipe to, Count line) {
    const auto add = [&](const auto& op) {
        Instruction& instruction = inserted_.emplace_back(op);
        instruction.line = line;
        instruction.inserted = true;
    };
    learn(to, drained(from));
    if (from == to) return add(Barrier{to});
    // The compiler keeps the last id for itself. If the source has that one set, it gets the highest that is free.
    Flag flag{from, to, flags_per_pipe_pair - 1};
    while (flag.id > 0 && std::ranges::any_of(set_flags_, [&](const PendingFlag& set) { return set.flag.is(flag); }))
        --flag.id;
    add(SetFlag{flag});
    add(WaitFlag{flag});
}

void AutoSync::follow(const Instruction& instruction) {
    const Pipe pipe = pipe_of(instruction);
    ++issued_[pipe];
    if (const auto* set = std::get_if<SetFlag>(&instruction)) {
        std::erase_if(set_flags_, [&](const PendingFlag& earlier) { return earlier.flag.is(*set); });
        set_flags_.push_back({*set, drained(pipe)});
    } else if (const auto* wait = std::get_if<WaitFlag>(&instruction)) {
        const auto found =
            std::ranges::find_if(set_flags_, [&](const PendingFlag& each) { return each.flag.is(*wait); });
        if (found == set_flags_.end()) return;  // the hazard check says so
        learn(pipe, found->clock);
        set_flags_.erase(found);
    } else if (const auto* barrier = std::get_if<Barrier>(&instruction)) {
        learn(pipe, barrier->pipe ? drained(pipe) : issued_);
    }
}

AutoSync::Clock AutoSync::drained(Pipe pipe) const {
    Clock clock = known_[pipe];
    clock[pipe] = issued_[pipe];
    return clock;
}

void AutoSync::learn(Pipe pipe, const Clock& clock) {
    for (const Pipe other : all_pipes) known_[pipe][other] = std::max(known_[pipe][other], clock[other]);
}

}  // namespace cubesim
