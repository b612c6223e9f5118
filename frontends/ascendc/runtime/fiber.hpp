// A function on a stack of its own, which can pause anywhere.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <functional>

#include "base/quantities.hpp"

namespace cubesim::ascendc {

class Fiber {
public:
    /// Far more than a device gives a kernel.
    static constexpr Bytes stack_bytes = 1 * mib;

    explicit Fiber(std::function<void()> body);
    Fiber(const Fiber&) = delete;
    Fiber& operator=(const Fiber&) = delete;
    ~Fiber();

    /// Runs the body until it pauses or ends.
    void resume();
    /// From within the body.
    void pause() { swapcontext(&own_, &resumer_); }

    bool has_ended() const { return has_ended_; }
    /// Whether a fault at this address means that the stack has overflowed.
    bool is_in_guard(const void* address) const;

private:
    static void start();

    std::function<void()> body_;
    std::byte* guard_;  ///< the stack lies above it
    ucontext_t own_{};
    ucontext_t resumer_{};
    bool has_ended_ = false;
};

}  // namespace cubesim::ascendc
