// From a descriptor to the bytes that a plan computes on, and back.
#pragma once

#include "frontends/acl/descriptors.hpp"
#include "frontends/acl/runtime/heap.hpp"
#include "kernels/plan.hpp"

namespace cubesim::acl {

/// A tensor as an executor holds it: the view that the first phase saw, at whatever address it has when launched.
struct TensorArgument {
    TensorSlot slot;
    std::shared_ptr<Descriptor> callers;  ///< null for an absent tensor
    Descriptor view;
};

/// `bytes` bytes of live memory on `device`. Throws Fault.
Allocation& device_allocation(const void* pointer, Bytes bytes, DeviceId device, std::string_view name);

/// Where one use of an argument lies in device memory.
class PlacedTensor {
public:
    /// Throws Fault.
    PlacedTensor(const TensorArgument& argument, const TensorUse& use, DeviceId device);

    /// The elements in the order that the plan wants: in place if they lie so, and otherwise in a copy.
    Tensor dense();
    /// Puts such a copy in its place.
    void write_back() const;

    const TensorArgument& argument;
    const TensorUse& use;
    Allocation* allocation = nullptr;
    Ranges ranges;

private:
    std::byte* first_ = nullptr;
    std::optional<TensorDescription> strided_;  ///< the view in the plan's order of axes, unless that is dense
    ByteBuffer copy_;
};

}  // namespace cubesim::acl
