// Ranks tilings against the vendor's, and says how a device can get the gain.
#pragma once

#include "studies/tune/search.hpp"

namespace cubesim {

struct TuneOptions {
    double effort = 1;
    /// Where a bank entry can apply, only what one can express is searched, and the winner is added to this bank.
    std::filesystem::path emit_bank;
    Workers workers;
};

/// Its `bank` is null, or has the `entry` for the best tiling that a bank can give.
Json tune(const Request& request, const TuneOptions& options);

}  // namespace cubesim
