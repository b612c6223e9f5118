// Turns what Ascend C adds to C++ into plain C++, in preprocessed text, and keeps every line where it is.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cubesim::ascendc {

/// As in ascendc/launch.h. A site's number ends in its index.
constexpr std::uint64_t max_launch_sites = 1024;

/// The launches of a file, which have the same numbers in both of its copies.
struct LaunchSites {
    std::uint64_t first = 0;                       ///< a multiple of max_launch_sites, and another for each file
    std::map<std::string, std::uint64_t> indices;  ///< by their place in the source
};

/// Throws InputError, with the file and the line.
std::string rewritten(std::string_view preprocessed, LaunchSites& sites, bool auto_sync);

}  // namespace cubesim::ascendc
