// The layout conversions that the API launches around the matmul. The vendor's kernels for them were not studied, so
// this schedule is ours: tiles pass through UB, two at a time, and the vector unit rearranges each.
#pragma once

#include "model/chip/soc.hpp"
#include "model/isa/program.hpp"

namespace cubesim {

/// Fills region `to` with the matrices of region `from`, each in its own format, transposed if asked.
Launch relayout_launch(const Soc& soc, const std::vector<Region>& regions, std::size_t from, std::size_t to,
                       bool transpose);

}  // namespace cubesim
