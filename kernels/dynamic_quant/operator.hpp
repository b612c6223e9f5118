// aclnnDynamicQuant and V2: int8 or int4 values and a float32 scale for each row of activations.
#pragma once

#include "kernels/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"

namespace cubesim {

const Operator& dynamic_quant_operator();

namespace dynamic_quant {

using quantizer::batch, quantizer::k, quantizer::m, quantizer::out, quantizer::x, quantizer::x_dtype;
using quantizer::out_dtype, quantizer::out_scale, quantizer::smoothed;

inline constexpr TensorSlot smooth{"smooth", "smoothScales", "a factor for each column of x, of x's type"};

// The API has these two, and cubesim refuses them.
inline constexpr TensorSlot group_index{"group_index", "groupIndex"};
inline constexpr TensorSlot out_offset{"out_offset", "offset", "", TensorSlot::Kind::output};

// Its options. By default it overlooks 64 columns of some long rows, as the vendor's source does.
inline constexpr TypedField<bool> no_blind_spot{"no_blind_spot", "",
                                                "dynamic_quant's peaks count every column of every row"};
inline constexpr TypedField<bool> cann8_quantizer{"cann8_quantizer", "",
                                                  "dynamic_quant has the kernels of CANN 8, not those of 9.1"};

}  // namespace dynamic_quant
}  // namespace cubesim
