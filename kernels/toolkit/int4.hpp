// The forms in which int4 tensors reach an operator. Plans see only DType::int4, with shapes that count values.
#pragma once

#include "kernels/call.hpp"

namespace cubesim {

/// For a tensor that holds_int4(). An int32 has eight values along its contiguous axis: the last, or in a transposed
/// view the one before it.
TensorDescription as_int4(const TensorDescription& tensor);

/// An int4 view as its bytes, two values to each. Throws InputError if some row starts or ends inside a byte.
TensorDescription as_packed_bytes(const TensorDescription& tensor, std::string_view name);

/// From int4 itself, from int32 that hold eight values each, or from plain int8 that hold one each. Throws InputError
/// for any other type, and for a value outside -8 to 7.
Tensor as_int4(const Tensor& tensor, std::string_view name);

/// A result in a type that NumPy and PyTorch have: int4 becomes int32, or plain int8 if its rows do not fill those.
Tensor without_int4(const Tensor& tensor);

/// Plain int8, with one value in each.
Tensor unpacked(const Tensor& int4);

}  // namespace cubesim
