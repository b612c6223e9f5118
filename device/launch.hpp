// An operator's launch on a stream, with its tensors in device memory.
#pragma once

#include "device/runtime.hpp"

namespace cubesim::device {

struct PreparedCall {
    const Operator* op = nullptr;
    Call call;
    std::shared_ptr<PlannedCall> planned;

    const Plan& plan() const { return *planned->plan; }
};

struct DeviceTensor {
    TensorDescription view;  ///< with its strides
    Elements offset = 0;
    const void* data = nullptr;
    bool is_conversion_target = false;  ///< so its NZ bytes should come from a conversion
    std::vector<DeviceTensor> members;  ///< of a list, which has nothing else
};

/// Checks the memory that the plan is to use, takes its turn on the stream, and computes it. `tensors` go by the
/// API's names, since two slots may be one argument. Throws InputError.
void launch(const PreparedCall& prepared, const ByName<DeviceTensor>& tensors, void* workspace,
            std::uint64_t workspace_size, Stream& stream);

}  // namespace cubesim::device
