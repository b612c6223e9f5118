#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "sim/costs.hpp"
#include "sim/moment.hpp"

namespace cubesim {

/// One pipe of a core. It takes its instructions in order, and starts the next while results are still on their way.
class Pipeline {
public:
    explicit Pipeline(Count queue_depth = 0) : left_at_(queue_depth), left_(queue_depth) {}

    /// Delays `issued` until the queue has room, behind `pending` instructions that have not been run yet.
    void wait_for_room(Moment& issued, std::size_t pending = 0) const {
        const std::size_t place = pending == 0 ? oldest_ : (oldest_ + pending) % left_at_.size();
        if (left_at_[place] > issued.cycle) issued = left_[place];
    }
    /// When the pipe can start an instruction.
    const Moment& free() const { return free_; }
    /// When everything that it has started is complete.
    Cycles done_at() const { return done_at_; }
    /// Sets `moment` to the later of free() and done_at(), and returns it.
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

    /// The oldest instruction gives up its place in the queue, at free(). That can hold up another only if it is later
    /// than the one before it left, so no other time is noted.
    void leave_queue() {
        if (free_.cycle > newest_left_at_) {
            left_at_[oldest_] = newest_left_at_ = free_.cycle;
            left_[oldest_] = free_;
        }
        if (++oldest_ == left_at_.size()) oldest_ = 0;
    }

    /// Starts an instruction at free(). Returns when its share of busy_cycles() begins.
    Cycles run(const Cost& cost) {
        const Cycles begins = std::max(free_.cycle, done_at_);
        const Cycles ends = free_.cycle + cost.busy + cost.latency;
        leave_queue();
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
        free_.penalties += cost.penalties;
        return begins;
    }

private:
    void keep_last() {
        if (std::exchange(free_is_last_, false)) last_ = free_;
    }

    std::vector<Cycles> left_at_;  ///< when each of the last instructions left the queue
    std::vector<Moment> left_;     ///< the same with its causes, which are seldom read
    std::size_t oldest_ = 0;
    Cycles newest_left_at_ = 0;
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
