#include "sim/kernel_session.hpp"

#include <pthread.h>

// libsystemc leaves sc_main undefined. It is never called: every simulation makes a context of its own.
extern "C" [[gnu::visibility("default"), gnu::weak]] int sc_main(int /*argc*/, char** /*argv*/) { return 1; }

namespace cubesim {
namespace {

std::mutex kernel_turn;

/// A fork waits for its turn too, so that a worker process never inherits a simulation that is half done.
[[maybe_unused]] const int fork_handlers =
    pthread_atfork([] { kernel_turn.lock(); }, [] { kernel_turn.unlock(); }, [] { kernel_turn.unlock(); });

}  // namespace

KernelSession::KernelSession()
    : turn_(kernel_turn), callers_(sc_core::sc_curr_simcontext), context_(std::make_unique<sc_core::sc_simcontext>()) {
    sc_core::sc_curr_simcontext = context_.get();
}

KernelSession::~KernelSession() {
    context_.reset();
    sc_core::sc_curr_simcontext = callers_;
}

}  // namespace cubesim
