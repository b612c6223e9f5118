// The C boundary: one call at a time, and every failure turned into a status and a message.
#pragma once

#include <functional>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "device/runtime.hpp"

namespace cubesim::acl {

using namespace device;

/// A status that sound programs ask for, such as whether there is a context yet. It alone is not printed.
class Answer : public DeviceError {
public:
    using DeviceError::DeviceError;
};

/// The device's, made from the environment at the first use. Throws InputError.
Session& session();
/// Reads the environment anew, and lets each warning and error be printed again.
void restart_session();

/// After aclFinalize a program may only wait and clean up.
inline bool is_finalised = false;
/// Throws unless the thread has a context that takes new work.
void require_open();

using Body = std::function<void()>;

/// An InputError that has no status of its own gets `invalid`.
int guarded(const char* function, int invalid, const Body& body) noexcept;

inline aclError runtime_call(const char* function, const Body& body) noexcept {
    return guarded(function, ACL_ERROR_INVALID_PARAM, body);
}
inline aclnnStatus operator_call(const char* function, const Body& body) noexcept {
    return guarded(function, ACLNN_ERR_PARAM_INVALID, body);
}
/// One that goes by its handles and pointers, and so needs no context unless it asks for one.
aclError handle_call(const char* function, const Body& body) noexcept;
/// One that starts new work in the thread's context.
aclError context_call(const char* function, const Body& body) noexcept;

template <class Value>
Value& required(Value* pointer, const char* name, int status = ACL_ERROR_INVALID_PARAM) {
    if (pointer == nullptr) throw DeviceError(status, "{} is required, but is null", name);
    return *pointer;
}

}  // namespace cubesim::acl
