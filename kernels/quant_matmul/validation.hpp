// The API's checks on a call, with its status codes. Rules are numbered as in docs/reference/validation.md.
#pragma once

#include <string>
#include <vector>

#include "kernels/call.hpp"
#include "kernels/quant_matmul/problem.hpp"

namespace cubesim {

struct ValidCall {
    Problem problem;
    std::vector<std::string> warnings;  ///< about what the API accepts but the caller may not have meant
    std::vector<std::string> mistakes;  ///< about what it accepts and then gets wrong
};

/// `allow_cann9` admits what only CANN 9 does: a per-token scale on the 310P, and with one on A2/A3 a last dimension
/// over 65535. Throws Refusal, also for a problem past cubesim's own limits.
ValidCall validate(Call call, const Soc& soc, bool allow_cann9);

/// Rule R5: the call's types must match a row of the API's table. Throws Refusal.
void check_dtypes(const Call& call, const Soc& soc, bool allow_cann9);

/// The scale type that frameworks pass for this output.
DType usual_scale_dtype(DType out, bool per_token);

/// The type in which a scale reaches the API: torch_npu first packs a float32 scale where the API wants words.
DType passed_scale_dtype(std::optional<DType> given, DType out, bool per_token);

}  // namespace cubesim
