// Runs an operator on the device by calling a kernel for host tensors on views of the same memory.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/SmallVector.h>

#include <string>
#include <string_view>
#include <vector>

#include "backend.hpp"

namespace cubesim::npu {

/// Where library.py puts a kernel that computes on host views for the device alone. No tensor has this key.
constexpr c10::DispatchKey device_only_key = c10::DispatchKey::PrivateUse3;

using Accesses = c10::SmallVector<Access, 8>;

/// Of a view with gaps, only its first and last pieces are added: cheap, and never a race that is none.
void add_accesses(Accesses& accesses, std::string_view argument, const at::Tensor& tensor, bool writes);

class HostKernel final : public c10::OperatorKernel {
public:
    /// The arguments named in `on_host` may be host tensors.
    HostKernel(const c10::OperatorHandle& op, const std::vector<std::string>& on_host);

    void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, c10::Stack* stack) const;

    struct Parameter {
        std::string_view name;
        bool is_written = false;
        bool may_be_on_host = false;
        bool is_generator = false;
    };

private:
    bool makes_host_wait(c10::ArrayRef<c10::IValue> arguments) const;

    std::string_view name_;
    std::vector<Parameter> parameters_;
    bool depends_on_values_;  ///< for a result that the host needs: a number, or a shape
};

}  // namespace cubesim::npu
