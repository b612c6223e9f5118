#pragma once

#include "kernels/quant_matmul/validation.hpp"

namespace cubesim {

/// Rule R5: the call's types must match a row of the API's table. Throws Refusal.
void check_dtypes(const MatmulCall& call, const Soc& soc, bool allow_cann9);

/// The scale type that frameworks pass for this output.
DType usual_scale_dtype(DType out, bool per_token);

/// The type in which a scale reaches the API: torch_npu first packs a float32 scale where the API wants words.
DType passed_scale_dtype(std::optional<DType> given, DType out, bool per_token);

}  // namespace cubesim
