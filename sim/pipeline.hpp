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
    explicit Pipeline(Count queue_depth = 0) : queue_(queue_depth), oldest_(queue_.begin()) {}
    Pipeline(Pipeline&&) = default;
    Pipeline& operator=(Pipeline&&) = default;

    /// When the queue has room for another instruction.
    const Moment& has_room() const { return *oldest_; }
    /// The same, while `pending` instructions are in the queue that have not been run yet. They must not fill it.
    const Moment& has_room(Count pending) const {
        return queue_[(oldest_ - queue_.begin() + pending) % std::ssize(queue_)];
    }
    /// When the pipe can start one.
    const Moment& free() const { return free_; }
    /// When everything that it has started is complete.
    const Moment& done() const { return done_; }
    /// The time with an instruction under way, which is what the profiler counts.
    Cycles busy_cycles() const { return busy_cycles_; }

    void wait_for(const Moment& moment) { free_.join(moment); }

    void count_as_busy(Cycles cycles) { busy_cycles_ += cycles; }

    /// The oldest instruction in the queue gives up its place, at free(). If the one before it left then too, no
    /// instruction can have to wait for this place, so the time is not noted.
    void leave_queue() {
        if (std::exchange(last_left_, free_.cycle) < free_.cycle) *oldest_ = free_;
        if (++oldest_ == queue_.end()) oldest_ = queue_.begin();
    }

    /// Starts an instruction at free(). Returns when its share of busy_cycles() begins.
    Cycles run(const Cost& cost) {
        const Cycles begins = std::max(free_.cycle, done_.cycle);
        leave_queue();
        free_.spend(cost.busy, cost.cause);
        free_.penalties += cost.penalties;
        if (free_.cycle + cost.latency > done_.cycle) {
            done_ = free_;
            done_.spend(cost.latency, cost.cause);
            busy_cycles_ += done_.cycle - begins;
        }
        return begins;
    }

private:
    std::vector<Moment> queue_;  ///< when each of the last instructions left it
    std::vector<Moment>::iterator oldest_;
    Cycles last_left_ = 0;
    Moment free_;
    Moment done_;
    Cycles busy_cycles_ = 0;
};

}  // namespace cubesim
