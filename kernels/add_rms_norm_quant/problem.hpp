#pragma once

#include "kernels/add_rms_norm_quant/operator.hpp"

namespace cubesim::add_rms_norm_quant {

/// A call that the API has accepted. All its inputs are bfloat16.
struct Problem {
    quantizer::Activations x;
    bool has_beta = false;
    double epsilon = 0;
};

/// Checks the rules N1 to N4 of docs/reference/fused.md. Throws Refusal or NotModelled.
Problem validate(const Call& call, const Soc& soc);

}  // namespace cubesim::add_rms_norm_quant
