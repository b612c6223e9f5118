#pragma once

#include "base/host/byte_buffer.hpp"
#include "frontends/acl/descriptors.hpp"

namespace cubesim::acl {

/// A tensor as an executor holds it: the shape that the first phase saw, and whatever address it has when launched.
class TensorArgument {
public:
    /// An optional tensor may be null.
    TensorArgument(const aclTensor* handle, const char* name, bool optional = false);

    explicit operator bool() const { return live_ != nullptr; }
    /// The caller's own descriptor, which some first phases rewrite.
    Descriptor& callers() const { return *live_; }
    std::optional<TensorDescription> description() const {
        return live_ ? std::optional(view.description()) : std::nullopt;
    }

    /// So many bytes from the view's offset on, whatever its strides. Throws InputError.
    std::byte* storage(Bytes bytes) const;

    /// The view's elements, in place if they are contiguous and otherwise gathered into `spare`. Null if there are
    /// none.
    std::byte* read(ByteBuffer& spare) const;

    /// Lets `produce` write the elements densely, and scatters them if the view is strided.
    void write(const std::function<void(std::byte*)>& produce) const;

    Descriptor view;

private:
    std::byte* extent() const;

    const char* name_;
    std::shared_ptr<Descriptor> live_;
};

}  // namespace cubesim::acl
