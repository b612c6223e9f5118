// The calls that lay a weight out: to NZ and back, and permuted.
#pragma once

#include "kernels/operator.hpp"

namespace cubesim {

/// aclnnTransMatmulWeight: blocks a weight where it lies. `weight` and `blocked` are the same memory, and the call
/// describes only the first.
const Operator& trans_matmul_weight_operator();

namespace trans_matmul_weight {
inline constexpr TensorSlot weight{"weight", "weight"};
inline constexpr TensorSlot blocked{"blocked", "weight", "", TensorSlot::Kind::output};
}  // namespace trans_matmul_weight

/// aclnnCalculateMatmulWeightSize, which takes no type, and its V2: the elements of a weight once it is blocked.
Elements blocked_weight_elements(const Soc& soc, const TensorDescription& weight, bool has_dtype);

/// aclnnNpuFormatCast, between ND and NZ.
const Operator& format_cast_operator();

namespace format_cast {
inline constexpr TensorSlot source{"source", "srcTensor"};
inline constexpr TensorSlot target{"target", "dstTensor", "", TensorSlot::Kind::output};
}  // namespace format_cast

/// What aclnnNpuFormatCast makes of `source`: the same view, in the other format. Throws Refusal.
TensorDescription cast_target_of(const Soc& soc, const TensorDescription& source);

/// aclnnPermute.
const Operator& permute_operator();

namespace permute {
inline constexpr TensorSlot self{"self", "self"};
inline constexpr TensorSlot out{"out", "out", "", TensorSlot::Kind::output};
inline constexpr TypedField<Shape> dims{"dims"};
}  // namespace permute

/// The same tensor in the other format. The device pads blocks with zeros.
Tensor in_format(const Tensor& tensor, Format format);

}  // namespace cubesim
