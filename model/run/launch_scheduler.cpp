#include "model/run/launch_scheduler.hpp"

#include <atomic>
#include <mutex>

#include "base/host/parallel.hpp"
#include "base/interrupt.hpp"
#include "model/isa/cross_flags.hpp"

namespace cubesim {
namespace {

/// Few enough that the slowest instructions still let an interrupt through in a fraction of a second.
constexpr Count instructions_between_polls = 32;

struct NoToken {
    void join(NoToken /*other*/) {}
};

struct SharedBarriers {
    ChipBarriers<NoToken> barriers;
    std::mutex mutex;
};

class GroupScheduler {
public:
    GroupScheduler(const CheckedProgram& program, const Launch& launch, Count group, SharedBarriers& chip,
                   std::unique_ptr<GroupFollower> follower)
        : group_(group), chip_(chip), flags_(launch.members.size()), follower_(std::move(follower)) {
        streams_.reserve(launch.members.size());
        for (std::size_t member = 0; member < launch.members.size(); ++member)
            streams_.push_back(program.open(launch, group, member));
    }

    /// Runs until each core has ended or is blocked. Returns whether any got further.
    bool run() {
        const Count before = followed_;
        Count before_round = 0;
        do {
            before_round = followed_;
            for (std::size_t member = 0; member < streams_.size(); ++member) run_core(member);
        } while (followed_ != before_round);
        if (std::ranges::none_of(streams_, &CheckedStream::peek)) finish();
        return followed_ != before;
    }

    /// None once the group has finished.
    std::span<CheckedStream> streams() { return streams_; }

private:
    void run_core(std::size_t member) {
        CheckedStream& stream = streams_[member];
        while (const Instruction* instruction = stream.peek()) {
            if (const auto* wait = std::get_if<CrossWait>(instruction); wait != nullptr && !may_pass(member, *wait))
                return;
            const std::size_t count = follower_->follow(member, *instruction, stream);
            if (const auto* set = std::get_if<CrossSet>(instruction); set != nullptr && !count_set(member, *set))
                throw stream.fault(*instruction, stream.text_of(*instruction) + " can overflow its counter");
            if (++followed_ % instructions_between_polls == 0 || count > 1) check_interrupt();
            stream.advance(count);
        }
    }

    bool may_pass(std::size_t member, const CrossWait& wait) {
        if (wait.scope != Scope::chip) return flags_.take(member, wait.id, wait.scope).has_value();
        const std::scoped_lock lock(chip_.mutex);
        return chip_.barriers.pass(group_, member, wait.id).has_value();
    }

    /// Whether the counter has room. A core runs as far ahead here as it ever could, so this is the most that it holds.
    bool count_set(std::size_t member, const CrossSet& set) {
        if (set.scope != Scope::chip) return flags_.set(member, set.id, {}, set.scope) <= max_pending_cross_sets;
        const std::scoped_lock lock(chip_.mutex);
        chip_.barriers.arrive(group_, member, set.id, {});
        return true;
    }

    void finish() {
        for (std::size_t member = 0; member < streams_.size(); ++member) follower_->finish(member, streams_[member]);
        streams_.clear();
        follower_.reset();
    }

    Count group_;
    SharedBarriers& chip_;
    CrossFlags<NoToken> flags_;
    std::unique_ptr<GroupFollower> follower_;
    std::vector<CheckedStream> streams_;
    Count followed_ = 0;
};

}  // namespace

void follow_launch(const CheckedProgram& program, const Launch& launch, int threads,
                   const std::function<std::unique_ptr<GroupFollower>(Count group)>& make_follower) {
    SharedBarriers chip{ChipBarriers<NoToken>(launch)};
    std::vector<std::optional<GroupScheduler>> groups(launch.groups);
    std::vector<CheckedStream*> unfinished;
    std::atomic<bool> progress = false;
    do {
        parallel_for(launch.groups, threads, [&](Count group) {
            if (!groups[group]) groups[group].emplace(program, launch, group, chip, make_follower(group));
            if (groups[group]->run()) progress = true;
        });
        unfinished.clear();
        for (std::optional<GroupScheduler>& group : groups) {
            for (CheckedStream& stream : group->streams()) unfinished.push_back(&stream);
        }
    } while (!unfinished.empty() && progress.exchange(false));
    require_no_deadlock(unfinished);
}

}  // namespace cubesim
