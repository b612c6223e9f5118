// What the CUBESIM_* environment variables ask for.
#pragma once

#include <filesystem>

#include "studies/run/request.hpp"
#include "traces/trace_options.hpp"

namespace cubesim {

struct DeviceSettings {
    Request request;  ///< the chip, and how calls on it are tiled, computed and timed
    bool strict = false;
    bool check = false;
    bool log = false;
    std::filesystem::path trace;
    TraceOptions tracing;
    std::filesystem::path profile;
};

/// Throws an InputError that names the variable.
DeviceSettings read_device_settings();

}  // namespace cubesim
