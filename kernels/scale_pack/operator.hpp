// aclnnTransQuantParamV2 and V3: float32 scales and offsets into the scale words that the fixpipe reads.
#pragma once

#include "kernels/operator.hpp"

namespace cubesim {

const Operator& scale_pack_operator();

namespace scale_pack {
inline constexpr TensorSlot scale{"scale", "scale"};
inline constexpr TensorSlot offset{"offset", "offset"};
inline constexpr TensorSlot out{"out", "out", "", TensorSlot::Kind::output};

/// 0, the default, cuts a scale to 19 bits, and 1 rounds it.
inline constexpr TypedField<std::int64_t> round_mode{"round_mode"};
}  // namespace scale_pack

/// What torch_npu does to a float32 scale, and an offset that may be absent, where a matmul wants words.
Tensor packed_scale_words(const Tensor& scale, const Tensor& offset);

}  // namespace cubesim
