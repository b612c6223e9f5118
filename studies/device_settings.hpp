#pragma once

#include "device/settings.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// From the request, and the CUBESIM_* variables that only a device has: its log, checks and files. Throws InputError.
device::Settings read_device_settings(const Request& request);

}  // namespace cubesim
