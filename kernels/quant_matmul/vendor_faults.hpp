// Where the vendor's kernel source goes wrong and our streams do not. Both lists come from reading that source and from
// running it against recording stubs, not from a device. The problem is the launched one, and the tiling is legal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

/// Why the vendor's kernel would run this tiling wrongly, and the cure. Its own tilers choose no such tiling.
std::optional<std::string> unsafe_tiling_fault(const Problem& problem, const Tiling& tiling);

/// A warning for each suspected fault that the call reaches, though the API accepts it.
std::vector<std::string> suspected_faults(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim
