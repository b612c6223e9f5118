#include "frontends/acl/session.hpp"

#include <cstdio>
#include <optional>

#include "frontends/acl/boundary.hpp"

namespace cubesim::acl {

DeviceSession& session() {
    auto& current = immortal<std::optional<DeviceSession>>();
    if (current) return *current;
    try {
        return current.emplace(read_device_settings(), [](const std::string& message) {
            fmt::print(stderr, "cubesim: warning: {}: {}\n", current_call(), message);
        });
    } catch (const InputError& error) {
        throw Fault("{}", error.what());  // programs seldom ask for the message when aclInit fails
    }
}

void restart_session() {
    immortal<std::optional<DeviceSession>>().reset();
    session();
}

}  // namespace cubesim::acl
