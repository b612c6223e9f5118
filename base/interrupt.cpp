#include "base/interrupt.hpp"

#include <utility>

namespace cubesim {
namespace {

constexpr std::chrono::milliseconds polling_period{100};

thread_local InterruptPoller* current_poller = nullptr;

}  // namespace

InterruptPoller::InterruptPoller(std::function<void()> poll)
    : poll_(std::move(poll)),
      next_poll_(std::chrono::steady_clock::now() + polling_period),
      outer_(std::exchange(current_poller, this)) {}

InterruptPoller::~InterruptPoller() { current_poller = outer_; }

void check_interrupt() {
    if (current_poller == nullptr) return;
    const auto now = std::chrono::steady_clock::now();
    if (now < current_poller->next_poll_) return;
    current_poller->next_poll_ = now + polling_period;
    current_poller->poll_();
}

}  // namespace cubesim
