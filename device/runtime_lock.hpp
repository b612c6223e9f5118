// One thread at a time works on the device, and a fork never leaves its child with a call that is half done.
#pragma once

#include <string_view>

namespace cubesim::device {

class RuntimeLock {
public:
    /// `call` names the user's call in messages, and must outlive the process's work.
    explicit RuntimeLock(std::string_view call);
    ~RuntimeLock();
    RuntimeLock(const RuntimeLock&) = delete;
    RuntimeLock& operator=(const RuntimeLock&) = delete;

    /// Lets another thread fork while this one, holding the lock, waits for something that the other holds,
    /// such as Python's interpreter. It is safe wherever an exception would be: the child drops the call there.
    class Pause {
    public:
        Pause();
        ~Pause();
        Pause(const Pause&) = delete;
        Pause& operator=(const Pause&) = delete;
    };
};

/// The one for which this thread holds the lock.
std::string_view current_call();

}  // namespace cubesim::device
