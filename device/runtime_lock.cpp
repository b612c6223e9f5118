#include "device/runtime_lock.hpp"

#include <pthread.h>

#include <memory>
#include <mutex>

namespace cubesim::device {
namespace {

/// A thread that locks it in a loop cannot starve another, which holds `next_` while it waits.
class FairMutex {
public:
    void lock() {
        const std::scoped_lock in_line(next_);
        held_.lock();
    }
    void unlock() { held_.unlock(); }

private:
    std::mutex next_;
    std::mutex held_;
};

FairMutex whole_turn;
FairMutex at_work;  ///< held with a RuntimeLock, except for its pauses
std::once_flag forks_take_turns;
thread_local std::string_view turns_call;

/// The threads that held the locks, or waited for them, do not exist in a child.
void unlock_in_child() {
    std::construct_at(&whole_turn);
    std::construct_at(&at_work);
}

}  // namespace

RuntimeLock::RuntimeLock(std::string_view call) {
    // Later than the simulator does the same, so that a fork takes the two locks in the order that a call does.
    std::call_once(forks_take_turns,
                   [] { pthread_atfork([] { at_work.lock(); }, [] { at_work.unlock(); }, unlock_in_child); });
    whole_turn.lock();
    at_work.lock();
    turns_call = call;
}

RuntimeLock::~RuntimeLock() {
    turns_call = {};
    at_work.unlock();
    whole_turn.unlock();
}

RuntimeLock::Pause::Pause() {
    if (!turns_call.empty()) at_work.unlock();
}

RuntimeLock::Pause::~Pause() {
    if (!turns_call.empty()) at_work.lock();
}

std::string_view current_call() { return turns_call; }

}  // namespace cubesim::device
