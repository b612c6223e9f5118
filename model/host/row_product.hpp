// The product of one token, which is one row of int8 or two of int4. Packing B would take longer, so it is read in
// place.
#pragma once

#include "model/host/panel.hpp"

namespace cubesim {

constexpr Elements max_rows_in_place = 2;

bool can_multiply_in_place(HostIsa isa, const OperandView& a, const OperandView& b);

/// Adds to the first rows of `sums`, whose `c` and `c_height` count.
void multiply_in_place(const OperandView& a, const OperandView& b, const Int8Product& sums, Prefetcher& next);

}  // namespace cubesim
