// The scalar instructions that stand for all that a user's kernel does before its first transfer.
#pragma once

#include "base/quantities.hpp"

namespace cubesim {

/// The one figure that is fitted to CATLASS's times on a device.
constexpr double lean_start_up_factor = 2.0;

// A cube core and a vector core of CATLASS's example 12 run 725 and 535 instructions before their first load.
constexpr auto lean_cube_start_up = static_cast<Count>(725 * lean_start_up_factor);
constexpr auto lean_vector_start_up = static_cast<Count>(535 * lean_start_up_factor);

}  // namespace cubesim
