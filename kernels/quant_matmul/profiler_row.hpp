// The quantized matmul as a profile's row describes it.
#pragma once

#include "base/fields.hpp"
#include "kernels/quant_matmul/problem.hpp"
#include "model/launch_description.hpp"

namespace cubesim {

constexpr std::string_view quant_matmul_profiler_type = "QuantBatchMatmulV3";

LaunchDescription launch_description(const Problem& problem);

/// The fields that the tensors show. A profiler records no transposes, so they are inferred from k; where k = n leaves
/// that open, x2 is taken as transposed only on a chip that needs it so. Throws NotModelled or InputError.
Values matmul_fields_from_launch(const LaunchDescription& launch, const Soc& soc);

/// Adds what published tables of runs take for granted.
void complete_measured_matmul(Values& values, const Soc& soc);

}  // namespace cubesim
