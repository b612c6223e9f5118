// The vendor's tiler is sometimes faster for more rows. Padding x1 is a gain that needs no change to CANN.
#pragma once

#include "studies/tune/search.hpp"

namespace cubesim {

/// The vendor's plan for `m` rows.
struct Padding : Trial {
    Elements m = 0;
};

/// The fastest m that is at most 10% larger, if that beats the baseline by at least 1%.
std::optional<Padding> best_padding(const Platform& platform, const Baseline& baseline, const SearchOptions& options);

}  // namespace cubesim
