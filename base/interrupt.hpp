// Stopping long work from outside, as Python must for Ctrl-C.
#pragma once

#include <chrono>
#include <functional>

namespace cubesim {

/// While one lives, check_interrupt() on the same thread calls `poll` about ten times a second. To stop the work,
/// `poll` throws.
class InterruptPoller {
public:
    explicit InterruptPoller(std::function<void()> poll);
    ~InterruptPoller();
    InterruptPoller(const InterruptPoller&) = delete;
    InterruptPoller& operator=(const InterruptPoller&) = delete;

private:
    friend void check_interrupt();

    std::function<void()> poll_;
    std::chrono::steady_clock::time_point next_poll_;
    InterruptPoller* outer_;
};

/// Long loops call this now and then, from the thread's own stack. It costs one reading of the clock at most.
void check_interrupt();

/// Called now and then with the share of a long study that is done. It may throw to stop the study.
using Progress = std::function<void(double)>;

}  // namespace cubesim
