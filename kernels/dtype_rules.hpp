#pragma once

#include "kernels/validation.hpp"

namespace cubesim {

/// Rule R5: the call's types must match a row of the API's table. Throws Refusal.
void check_dtypes(const Call& call, const Soc& soc, bool allow_cann9);

/// The scale type that frameworks pass for this output.
DType usual_scale_dtype(DType out, bool per_token);

}  // namespace cubesim
