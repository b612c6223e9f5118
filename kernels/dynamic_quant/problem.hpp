#pragma once

#include "kernels/dynamic_quant/operator.hpp"

namespace cubesim::dynamic_quant {

/// What the largest magnitude of a row becomes.
constexpr float peak_value_of(DType out) { return out == DType::int4 ? 7 : 127; }

/// An attribute of the calls that a framework makes: its allocator leaves room behind every tensor.
inline constexpr TypedField<bool> scale_is_padded{"scale_is_padded"};

/// A call that the API has accepted.
struct Problem {
    quantizer::Activations x;
    bool smoothed = false;
    bool has_room_past_scale = false;
    DType out_dtype = DType::int8;
};

/// Checks the rules D1 to D4 of docs/reference/quantizers.md, in the API's order. Throws Refusal.
Problem validate(const Call& call, const Soc& soc);

}  // namespace cubesim::dynamic_quant
