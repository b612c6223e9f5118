#pragma once

#include <memory>
#include <mutex>
#include <systemc>

namespace cubesim {

/// A fresh SystemC kernel, whose tick is one core cycle. SystemC keeps its kernel in a global, so threads take turns.
class KernelSession {
public:
    KernelSession();
    ~KernelSession();

    /// Between two calls of sc_start(): lets other threads have a turn, and throws if the work is to be interrupted.
    void take_break();

private:
    void enter();

    std::unique_lock<std::timed_mutex> turn_;
    sc_core::sc_simcontext* callers_ = nullptr;
    std::unique_ptr<sc_core::sc_simcontext> context_;
};

}  // namespace cubesim
