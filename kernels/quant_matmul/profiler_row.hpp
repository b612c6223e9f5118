// The quantized matmul as a profile's row describes it.
#pragma once

#include "kernels/quant_matmul/problem.hpp"
#include "model/launch_description.hpp"

namespace cubesim {

constexpr std::string_view quant_matmul_profiler_type = "QuantBatchMatmulV3";

LaunchDescription launch_description(const Problem& problem);

/// A profiler records no transposes, so they are inferred from k. Where k = n leaves that open, x2 is taken as
/// transposed only on a chip that needs it so. Throws InputError with the reason why the row cannot be simulated.
Problem problem_of(const LaunchDescription& launch, const Soc& soc);

}  // namespace cubesim
