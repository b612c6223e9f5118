// The host kernel behind an MMAD of 16-bit floats. docs/reference/numerics.md states the order of its sums.
#pragma once

#include "base/numbers/floats.hpp"
#include "model/host/int8_product.hpp"

namespace cubesim {

/// `fractals` says where the operands and the float32 sums lie. Returns whether an operand within the first `columns`
/// and `k` is NaN.
bool multiply_floats(HostIsa isa, const Int8Product& fractals, DType operands, Elements columns, Elements k,
                     OverflowMode mode);

}  // namespace cubesim
