// The tensors and fields that both quantizers of activations have.
#pragma once

#include "kernels/call.hpp"

namespace cubesim::quantizer {

inline constexpr TensorSlot x{"x", "x", "the activations to quantize"};
inline constexpr TensorSlot out{"out", "y", "write the output", TensorSlot::Kind::output};

inline constexpr TypedField<Elements> m{"m", "M", "rows of x"};
inline constexpr TypedField<Elements> k{"k", "K", "columns of x"};
inline constexpr TypedField<Shape> batch{"batch", "B[,B...]", "x's dimensions before its last two"};
inline constexpr TypedField<DType> x_dtype{"x_dtype", "TYPE",
                                           "of a quantizer's input: bfloat16 by default, or float16 on the 310P"};

}  // namespace cubesim::quantizer
