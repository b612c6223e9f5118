#pragma once

#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/tiling.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// The caller's tensors are the first regions of every program, in this order.
enum class Argument : std::uint8_t { x1, x2, x2_scale, x1_scale, bias, out };

/// The kernel's launch, and those of any conversions, for a legal tiling of as_launched(problem, soc).
/// With `k_stagger`, as from CANN 9 on, A2/A3 cores start at different depths of k.
Program generate_program(const Soc& soc, const Problem& problem, const Tiling& tiling, bool k_stagger = true);

}  // namespace cubesim
