// What makes a tiling legal, and how much of each buffer it takes. The problem is the launched one throughout.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/plan.hpp"
#include "kernels/quant_matmul/problem.hpp"
#include "kernels/quant_matmul/tilers/tiler_case.hpp"
#include "kernels/quant_matmul/tiling.hpp"

namespace cubesim {

constexpr Elements largest_block_side = 1024;

/// The pp kernels have four buffers of this size in L1.
constexpr Bytes pp_buffer_bytes = 128 * kib;

std::vector<BufferUse> buffer_use(const TilerCase& problem, const Tiling& tiling);

/// Why the tiling cannot run, or nothing if it can.
std::optional<std::string> tiling_fault(const TilerCase& problem, const Tiling& tiling);

/// Why the kernel cannot compute the problem with any tiling, or nothing if it can.
std::optional<std::string> kernel_fault(const TilerCase& problem, Kernel kernel);

/// The kernels that can compute this problem on this chip.
std::vector<Kernel> kernels_for(const TilerCase& problem);

/// Some of the vendor's tilings ask for two L0C buffers that do not fit. This is the same tiling, asking for one.
Tiling with_fitting_l0c(const TilerCase& problem, Tiling tiling);

/// Whatever db_l0c says, a kernel has one buffer if two do not fit or if the unit flag guards it.
Count accumulators_in_use(const Soc& soc, const Tiling& tiling);

// Where the vendor's kernel source goes wrong and our streams do not. Both lists come from reading that source and from
// running it against recording stubs, not from a device. The problem is the launched one, and the tiling is legal.

/// Why the vendor's kernel would run this tiling wrongly, and the cure. Its own tilers choose no such tiling.
std::optional<std::string> unsafe_tiling_fault(const Problem& problem, const Tiling& tiling);

/// A warning for each suspected fault that the call reaches, though the API accepts it.
std::vector<std::string> suspected_faults(const Problem& problem, const Tiling& tiling);

}  // namespace cubesim
