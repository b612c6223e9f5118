// The chip and the settings that this process runs with.
#pragma once

#include "studies/device/session.hpp"

namespace cubesim::acl {

/// Made from the environment at the first use. Throws InputError.
DeviceSession& session();

/// Reads the environment anew, and lets each warning be said again.
void restart_session();

}  // namespace cubesim::acl
