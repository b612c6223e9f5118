#include "sim/kernel_session.hpp"

#include <pthread.h>

#include <chrono>
#include <exception>
#include <utility>

#include "base/interrupt.hpp"

// libsystemc leaves sc_main undefined. It is never called: every simulation makes a context of its own.
extern "C" [[gnu::visibility("default"), gnu::weak]] int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

namespace cubesim {
namespace {

std::timed_mutex kernel_turn;

/// A fork waits for its turn too, so that a worker process never inherits a kernel that is running.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { kernel_turn.lock(); }, [] { kernel_turn.unlock(); }, [] { kernel_turn.unlock(); });

}  // namespace

KernelSession::KernelSession() : turn_(kernel_turn, std::defer_lock) {
    while (!turn_.try_lock_for(std::chrono::milliseconds(100))) check_interrupt();
    context_ = std::make_unique<sc_core::sc_simcontext>();
    enter();
}

KernelSession::~KernelSession() {
    context_.reset();
    sc_core::sc_curr_simcontext = callers_;
}

/// The turn is given up first: Python's poll waits for the interpreter, whose holder may be waiting to fork.
void KernelSession::take_break() {
    sc_core::sc_curr_simcontext = callers_;
    turn_.unlock();
    std::exception_ptr interruption;
    try {
        check_interrupt();
    } catch (...) {
        interruption = std::current_exception();
    }
    turn_.lock();
    enter();
    if (interruption) std::rethrow_exception(interruption);
}

void KernelSession::enter() { callers_ = std::exchange(sc_core::sc_curr_simcontext, context_.get()); }

}  // namespace cubesim
