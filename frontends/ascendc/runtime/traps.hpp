// Where a kernel's own C++ traps on the host: at a pointer into device memory or a division by zero, which a device
// lets pass, and at faults, which get a message.
#pragma once

#include <array>
#include <csignal>

namespace cubesim::ascendc {

/// Handles the signals while it lives.
class KernelTraps {
public:
    static constexpr std::array signals{SIGSEGV, SIGBUS, SIGFPE, SIGILL};

    KernelTraps();
    KernelTraps(const KernelTraps&) = delete;
    KernelTraps& operator=(const KernelTraps&) = delete;
    ~KernelTraps();

private:
    stack_t programs_stack_{};
};

}  // namespace cubesim::ascendc
