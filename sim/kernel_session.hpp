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

private:
    std::unique_lock<std::mutex> turn_;
    sc_core::sc_simcontext* callers_;
    std::unique_ptr<sc_core::sc_simcontext> context_;
};

}  // namespace cubesim
