#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "device/error.hpp"

namespace cubesim::device {

using Handle = void*;

/// No two handles of any kind are ever equal, so one that is stale is always recognised.
Handle new_handle();

template <class Object>
class Handles {
public:
    Handles(const char* kind, int null_status, int stale_status)
        : kind_(kind), null_status_(null_status), stale_status_(stale_status) {}

    Handle add(Object object) {
        return objects_.emplace(new_handle(), std::make_shared<Object>(std::move(object))).first->first;
    }

    std::shared_ptr<Object> at(const void* handle, std::string_view name) const {
        if (handle == nullptr) throw DeviceError(null_status_, "{} is required, but is null", name);
        const auto found = objects_.find(const_cast<void*>(handle));
        if (found == objects_.end()) throw DeviceError(stale_status_, "{} is not a live {}", name, kind_);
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
    std::unordered_map<Handle, std::shared_ptr<Object>> objects_;
};

/// Never destroyed, since programs call us from their own static destructors.
template <class Value, class... Args>
Value& immortal(Args&&... args) {
    static auto* const value = new Value(std::forward<Args>(args)...);
    return *value;
}

}  // namespace cubesim::device
