#pragma once

#include "kernels/dequant_swiglu/operator.hpp"

namespace cubesim::dequant_swiglu {

// The rows that the batched kernels take, in modes 0 and 1.
constexpr Elements batched_column_step = 64;
constexpr Elements max_batched_columns = 10496;
constexpr Elements max_clamped_columns = 9280;

/// What mode 1 adds to SwiGLU.
struct Clamping {
    double limit = 0;  ///< 0 for none
    double alpha = 1;
    double up_bias = 0;
};

/// A call that the API has accepted.
struct Problem {
    quantizer::Activations x;
    Count groups = 0;   ///< 0 without a group list
    Shape group_sizes;  ///< empty until the list's values are known
    std::optional<Clamping> clamping;
    bool smoothed = false;

    Elements width() const { return x.columns() / 2; }  ///< of the output
    bool dequantizes() const { return x.dtype == DType::int32; }
    /// Otherwise it goes to the `plain` kernel, which ignores the mode.
    bool is_batched() const { return groups > 0 || (dequantizes() && clamping); }
    Elements written_rows() const;
    Shape output_shape() const;
    Values fields() const;
};

/// Checks the rules U1 to U6 of docs/reference/fused.md. Throws Refusal or NotModelled.
Problem validate(const Call& call, const Soc& soc);

/// Throws BeyondLimit.
void require_countable_groups(Count groups);

}  // namespace cubesim::dequant_swiglu
