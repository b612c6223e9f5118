// The API's checks on a call, with its status codes. Rules are numbered as in docs/validation.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/call.hpp"
#include "kernels/quant_matmul/problem.hpp"

namespace cubesim {

enum class Api : std::uint8_t { weight_nz, v3, v4, v5 };

struct MatmulCall {
    Api api = Api::weight_nz;
    std::optional<TensorDescription> x1;
    std::optional<TensorDescription> x2;
    std::optional<TensorDescription> x1_scale;
    std::optional<TensorDescription> x2_scale;
    std::optional<TensorDescription> y_scale;
    std::optional<TensorDescription> x1_offset;
    std::optional<TensorDescription> x2_offset;
    std::optional<TensorDescription> y_offset;
    std::optional<TensorDescription> bias;
    std::optional<TensorDescription> out;
    bool transpose_x1 = false;
    bool transpose_x2 = false;
    std::int64_t group_size = 0;
};

struct ValidCall {
    Problem problem;
    std::vector<std::string> warnings;  ///< about what the API accepts but the caller may not have meant
    std::vector<std::string> mistakes;  ///< about what it accepts and then gets wrong
};

/// `allow_cann9` admits what only CANN 9 does: a per-token scale on the 310P, and with one on A2/A3 a last dimension
/// over 65535. Throws Refusal, also for a problem past cubesim's own limits.
ValidCall validate(MatmulCall call, const Soc& soc, bool allow_cann9);

}  // namespace cubesim
