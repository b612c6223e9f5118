// Which token counts are worth a captured graph. A step is padded up to the next captured size, and takes that time.
#pragma once

#include "studies/cliffs.hpp"

namespace cubesim {

struct CaptureSizes {
    std::vector<Elements> sizes;  ///< rising
    double mean_padding_pct = 0;  ///< what padding adds to a step, over the token counts; negative if it avoids cliffs
    double worst_padding_pct = 0;
};

/// The fewest sizes, and at most `most`, whose mean padding is within one point of the least that `most` can give.
/// `steps` rise strictly in size, and each counts the same.
CaptureSizes recommend_capture_sizes(std::span<const SizedTime> steps, Count most);

}  // namespace cubesim
