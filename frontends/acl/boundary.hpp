// The C boundary: one call at a time, and every failure turned into a status and a message.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>

#include "acl/acl.h"
#include "aclnn/aclnn_base.h"
#include "base/error.hpp"
#include "studies/device/turn.hpp"

namespace cubesim::acl {

/// A failure with a status of its own. Any other InputError gets the `invalid` status of its call.
class Fault : public InputError {
public:
    /// Where a device's status is not known, it gets the `invalid` status of its call.
    template <class... Args>
    explicit Fault(fmt::format_string<Args...> format, Args&&... args)
        : InputError(format, std::forward<Args>(args)...) {}

    template <class... Args>
    Fault(int status, fmt::format_string<Args...> format, Args&&... args)
        : InputError(format, std::forward<Args>(args)...), status(status) {}

    std::optional<int> status;
};

/// A status that sound programs ask for, such as whether there is a context yet. It alone is not printed.
class Answer : public Fault {
public:
    using Fault::Fault;
};

/// Prints it on standard error, once.
void print_warning(const std::string& message);
/// Lets each warning and error be printed again.
void forget_printed();

int guarded(const char* function, int invalid, const std::function<void()>& body) noexcept;

inline aclError runtime_call(const char* function, const std::function<void()>& body) noexcept {
    return guarded(function, ACL_ERROR_INVALID_PARAM, body);
}
inline aclnnStatus operator_call(const char* function, const std::function<void()>& body) noexcept {
    return guarded(function, ACLNN_ERR_PARAM_INVALID, body);
}

template <class Value>
Value& required(Value* pointer, const char* name, int status) {
    if (pointer == nullptr) throw Fault(status, "{} is required, but is null", name);
    return *pointer;
}

/// No two handles of any kind are ever equal, so one that is stale is always recognised.
void* new_handle();

template <class Object>
class Handles {
public:
    Handles(const char* kind, int null_status, int stale_status)
        : kind_(kind), null_status_(null_status), stale_status_(stale_status) {}

    void* add(Object object) {
        return objects_.emplace(new_handle(), std::make_shared<Object>(std::move(object))).first->first;
    }

    std::shared_ptr<Object> at(const void* handle, std::string_view name) const {
        if (handle == nullptr) throw Fault(null_status_, "{} is required, but is null", name);
        const auto found = objects_.find(const_cast<void*>(handle));
        if (found == objects_.end()) throw Fault(stale_status_, "{} is not a live {}", name, kind_);
        return found->second;
    }

    void remove(const void* handle, std::string_view name) {
        at(handle, name);
        objects_.erase(const_cast<void*>(handle));
    }

    void remove_if(const std::function<bool(const Object&)>& goes) {
        std::erase_if(objects_, [&](const auto& entry) { return goes(*entry.second); });
    }

    const auto& all() const { return objects_; }

private:
    const char* kind_;
    int null_status_;
    int stale_status_;
    std::unordered_map<void*, std::shared_ptr<Object>> objects_;
};

/// Never destroyed, since programs call us from their own static destructors.
template <class Value, class... Args>
Value& immortal(Args&&... args) {
    static auto* const value = new Value(std::forward<Args>(args)...);
    return *value;
}

}  // namespace cubesim::acl
