#pragma once

#include <algorithm>
#include <utility>

#include "sim/costs.hpp"
#include "sim/issue_queue.hpp"
#include "sim/moment.hpp"

namespace cubesim {

/// One pipe of a core. It takes its instructions in order, and starts the next while results are still on their way.
class Pipeline {
public:
    Pipeline() = default;
    Pipeline(std::size_t queue_depth, Cycles issue_cycles) : queue_(queue_depth), issue_cycles_(issue_cycles) {}

    /// What the scalar unit takes to issue work to it.
    Cycles issue_cycles() const { return issue_cycles_; }
    void wait_for_room(Moment& issued, std::size_t pending = 0) const { queue_.wait_for_room(issued, pending); }
    /// When the pipe can start an instruction.
    const Moment& free() const { return free_; }
    /// When everything that it has started is complete.
    Cycles done_at() const { return done_at_; }
    /// The later of free() and done_at().
    Cycles idle_at() const {
        return free_.cycle > done_at_ ? free_.cycle : (free_is_last_ ? free_ : last_).cycle + latency_;
    }
    /// Sets `moment` to idle_at(), and returns it.
    Moment& when_idle(Moment& moment) const {
        if (free_.cycle > done_at_) return moment = free_;
        moment = free_is_last_ ? free_ : last_;
        moment.spend(latency_, cause_);
        return moment;
    }
    /// The time with an instruction under way, which is what the profiler counts.
    Cycles busy_cycles() const { return busy_cycles_; }

    void wait_for(const Moment& moment) {
        if (moment.cycle <= free_.cycle) return;
        if (moment.cycle <= done_at_) keep_last();
        free_ = moment;
    }

    /// Nothing more starts before done_at().
    void drain() {
        if (done_at_ <= free_.cycle) return;
        if (!std::exchange(free_is_last_, true)) free_ = last_;
        free_.spend(std::exchange(latency_, 0), cause_);
    }

    void count_as_busy(Cycles cycles) { busy_cycles_ += cycles; }

    /// The oldest instruction gives up its place in the queue, at free().
    void leave_queue(Cycles issued) { queue_.leave(free_, issued); }

    /// Starts an instruction at free(). Returns when its share of busy_cycles() begins.
    Cycles run(const Cost& cost, Cycles issued) {
        const Cycles begins = std::max(free_.cycle, done_at_);
        const Cycles ends = free_.cycle + cost.busy + cost.latency;
        leave_queue(issued);
        if (ends > done_at_) {
            busy_cycles_ += ends - begins;
            done_at_ = ends;
            latency_ = cost.latency;
            cause_ = cost.cause;
            free_is_last_ = true;
        } else {
            keep_last();
        }
        free_.spend(cost.busy, cost.cause);
        free_.spent.penalties += cost.penalties;
        return begins;
    }

private:
    void keep_last() {
        if (std::exchange(free_is_last_, false)) last_ = free_;
    }

    IssueQueue queue_;
    Cycles issue_cycles_ = 0;
    Cycles busy_cycles_ = 0;
    Cycles done_at_ = 0;

    // The instruction that ends at done_at_.
    Cycles latency_ = 0;
    Cause cause_{};
    bool free_is_last_ = true;  ///< free_ stands in for last_, which saves a copy
    Moment free_;
    Moment last_;  ///< when it freed the pipe
};

}  // namespace cubesim
