// One row of A reads each value of B only once, so packing B would take longer than the product. This reads B in place.
#pragma once

#include "model/host/panel.hpp"

namespace cubesim {

bool can_multiply_in_place(HostIsa isa, const OperandView& a, const OperandView& b);

/// Adds to the first row of `sums`, whose `c` and `c_height` count.
void multiply_in_place(const OperandView& a, const OperandView& b, const Int8Product& sums, Prefetcher& next);

}  // namespace cubesim
