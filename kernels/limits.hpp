// cubesim's own limits on a call, which are the same for every operator and lie well above any real layer.
#pragma once

#include "model/chip/soc.hpp"

namespace cubesim {

struct CallSize {
    double rows = 0;  ///< batch x m, which may not fit an integer
    Elements k = 0;
    Elements n = 0;  ///< 0 for an operator that multiplies no matrices
};

/// Both throw a Refusal.
void require_within_limits(const CallSize& size);
void require_fits_memory(Bytes tensor_bytes, const Soc& soc);

}  // namespace cubesim
