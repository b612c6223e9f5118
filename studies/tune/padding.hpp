// The vendor's tiler is sometimes faster for more rows. Padding x1 is a gain that needs no change to CANN.
#pragma once

#include "studies/tune/search.hpp"

namespace cubesim {

struct Padding {
    Elements m = 0;
    double duration_us = 0;
    Tiling tiling;
};

/// The fastest m that is at most 10% larger, if that beats `duration_us` by at least 1%.
std::optional<Padding> best_padding(const Platform& platform, const Job& job, double duration_us,
                                    const SearchOptions& options);

}  // namespace cubesim
