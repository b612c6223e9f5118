#pragma once

#include "base/tensor.hpp"

namespace cubesim {

/// `size` bytes, of which the first `used` are uninitialised and the rest hold poison. A long rest costs time and
/// memory only where it is touched. Throws InputError if the host has not that much memory.
Tensor bytes_poisoned_after(Bytes used, Bytes size);

}  // namespace cubesim
