// With VNNI, a few rows are multiplied about as fast as a weight arrives from memory. So a weight of plain (k, n) rows
// is not packed: it passes through the host's registers once, in the order in which it is stored.
#pragma once

#include "model/host/panel.hpp"

namespace cubesim {

bool can_stream(HostIsa isa, const OperandView& a, const OperandView& b);

/// Adds to the first rows of `sums`, whose `c` and `c_height` count.
void multiply_streamed(const OperandView& a, const OperandView& b, const Int8Product& sums);

}  // namespace cubesim
