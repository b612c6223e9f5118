#pragma once

#include "kernels/dynamic_quant/operator.hpp"

namespace cubesim::dynamic_quant {

/// What the largest magnitude of a row becomes.
constexpr float peak_value = 127;

/// A call that the API has accepted.
struct Problem {
    quantizer::Activations x;
    bool smoothed = false;
};

/// Checks the rules D1 to D4 of docs/quantizers.md, in the API's order. Throws Refusal.
Problem validate(const Call& call, const Soc& soc);

}  // namespace cubesim::dynamic_quant
