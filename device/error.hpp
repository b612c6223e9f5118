#pragma once

#include <utility>

#include "base/error.hpp"

namespace cubesim::device {

/// The numbers of the vendor's runtime, which C returns and torch_npu puts in its messages.
namespace status {
constexpr int bad_argument = 100000;
constexpr int stale_handle = 107000;
constexpr int no_such_device = 107001;
constexpr int no_context = 107002;
constexpr int wrong_context = 107003;
constexpr int no_time_stamp = 107006;
constexpr int unsupported = 207000;
constexpr int out_of_memory = 207001;
constexpr int never_recorded = 507000;
constexpr int never_set = 507007;
constexpr int task_failed = 507015;
}  // namespace status

/// A mistake that a device has a status for. One that it punishes in silence, such as a race, is a plain InputError.
class DeviceError : public InputError {
public:
    template <class... Args>
    DeviceError(int status, fmt::format_string<Args...> format, Args&&... args)
        : InputError(format, std::forward<Args>(args)...), status(status) {}

    int status;
};

}  // namespace cubesim::device
