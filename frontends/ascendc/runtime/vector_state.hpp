// The vector unit's registers, which the API's calls set and later ones obey.
#pragma once

#include <optional>

#include "model/isa/instructions/vector.hpp"

namespace cubesim::ascendc {

struct VectorState {
    LaneMask mask;
    bool is_counting = false;  ///< the mask's low word is a number of lanes for the whole instruction
    std::optional<float> deq_scale;
    std::uint64_t accumulator = 0;  ///< the bits of the last total
};

}  // namespace cubesim::ascendc
