#pragma once

#include "device/settings.hpp"
#include "studies/run/request.hpp"

namespace cubesim {

/// From the CUBESIM_* variables and then `options`, which also fill in `request`. Throws InputError.
device::Settings read_device_settings(Request& request, const Fields& options = {});

}  // namespace cubesim
