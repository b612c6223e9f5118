// aclnnAscendQuant and V3, whose kernel is AscendQuantV2, and aclnnQuantize: int8 values by scales that are given.
#pragma once

#include "kernels/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"

namespace cubesim {

const Operator& static_quant_operator();

namespace static_quant {

using quantizer::batch, quantizer::k, quantizer::m, quantizer::out, quantizer::x, quantizer::x_dtype;
using quantizer::out_dtype;

inline constexpr TensorSlot scale{"scale", "scale", "what x is multiplied by: one value, or one for each column"};
inline constexpr TensorSlot offset{"offset", "offset", "what is then added, in the shape of the scale"};

inline constexpr TypedField<DType> scale_dtype{"scale_dtype", "TYPE", "of the scale; by default that of x"};
inline constexpr TypedField<DType> offset_dtype{"offset_dtype", "TYPE", "of the offset; by default the usual one"};
inline constexpr TypedField<bool> per_tensor{"per_tensor", "", "the scale has one element"};
inline constexpr TypedField<bool> no_offset{"no_offset", "", "nothing is added after the scale"};

// These are also the attributes of a call.
inline constexpr TypedField<bool> div_mode{"div_mode", "", "divide by the scale, as aclnnQuantize does"};
inline constexpr TypedField<bool> sqrt_mode{"sqrt_mode", "", "multiply by the scale twice"};
inline constexpr TypedField<std::string> round_mode{"round_mode", "round|floor|ceil|trunc",
                                                    "how values become integers; round, to even, by default"};

/// An attribute that only programs give. It is -1 by default.
inline constexpr TypedField<std::int64_t> axis{"axis"};

/// An attribute of the C API: the name of the type that `dstType` or `dtype` stands for. It is y's by default.
inline constexpr TypedField<std::string> dst_type{"dst_type"};

}  // namespace static_quant
}  // namespace cubesim
