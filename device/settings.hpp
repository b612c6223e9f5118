// What a user chooses about a device: its chip, how calls on it are tiled, computed and timed, and what is recorded.
#pragma once

#include <filesystem>

#include "kernels/operator.hpp"
#include "sim/options.hpp"
#include "traces/trace_options.hpp"

namespace cubesim::device {

struct Settings {
    Platform platform;
    const Operator* retiled = nullptr;  ///< the one operator that `tile` is for, since another has other fields
    Overrides tile;
    TimingOptions timing;
    /// Unless the user has chosen `timing`'s value, each follows from the launches before.
    bool chose_warm_weights = false;
    bool chose_warm_code = false;
    ValueOptions values;
    bool strict = false;
    bool check = false;
    bool log = false;
    std::filesystem::path trace;
    TraceOptions tracing;
    std::filesystem::path profile;
};

}  // namespace cubesim::device
