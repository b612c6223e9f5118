#pragma once

#include "base/host/host_isa.hpp"
#include "base/numbers/floats.hpp"
#include "base/quantities.hpp"

namespace cubesim {

/// Float16::round of `count` floats, with the host's own instruction where it has one. `dst` may be `src`.
void round_to_float16(HostIsa isa, std::byte* dst, const std::byte* src, Elements count, OverflowMode mode);

}  // namespace cubesim
