#pragma once

#include "kernels/static_quant/operator.hpp"

namespace cubesim::static_quant {

/// A call that the API has accepted.
struct Problem {
    quantizer::Activations x;
    Shape scale_shape;  ///< also the offset's
    DType scale_dtype = DType::bfloat16;
    std::optional<DType> offset_dtype;
    bool unsigned_offset = false;  ///< its int8 bytes stand for uint8
    bool divides = false;
    bool multiplies_twice = false;
    Rounding rounding = Rounding::even;
    DType out_dtype = DType::int8;

    bool has_one_scale() const { return element_count(scale_shape) == 1; }
};

/// Checks the rules S1 to S5 of docs/reference/quantizers.md, in the API's order. Throws Refusal.
Problem validate(const Call& call, const Soc& soc);

Values fields_from_problem(const Problem& problem);

}  // namespace cubesim::static_quant
