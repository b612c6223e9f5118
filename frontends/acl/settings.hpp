// What the CUBESIM_* environment variables ask for.
#pragma once

#include "studies/run/job.hpp"

namespace cubesim::acl {

struct Settings {
    Request request;
    Platform platform;
    bool strict = false;
    bool check = false;
    bool log = false;
    std::filesystem::path trace;
    std::filesystem::path profile;
};

/// Read at the first use. Throws InputError.
const Settings& settings();

/// Lets the next use read them again.
void forget_settings();

}  // namespace cubesim::acl
