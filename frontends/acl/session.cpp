#include "frontends/acl/session.hpp"

#include <optional>

#include "frontends/acl/boundary.hpp"

namespace cubesim::acl {

DeviceSession& session() {
    auto& current = immortal<std::optional<DeviceSession>>();
    return current ? *current : current.emplace(read_device_settings(), print_warning);
}

void restart_session() {
    immortal<std::optional<DeviceSession>>().reset();
    forget_printed();
    session();
}

}  // namespace cubesim::acl
