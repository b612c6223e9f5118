// Sizes whose time is out of line with that of their neighbours.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/quantities.hpp"

namespace cubesim {

struct SizedTime {
    Elements size = 0;
    double us = 0;
};

/// For each of `series`, in any order, why it is a cliff; empty if it is none. A cliff is 8% slower than a larger
/// size, or than the growth from the size before it explains. `name` is what the texts call a size, such as "m".
std::vector<std::string> find_cliffs(std::span<const SizedTime> series, std::string_view name);

}  // namespace cubesim
