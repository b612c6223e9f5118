// aclnnDequantSwigluQuant and V2, in vllm-ascend's build: the SwiGLU of the two halves of each row, quantized to int8.
#pragma once

#include "kernels/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"

namespace cubesim {

const Operator& dequant_swiglu_operator();

namespace dequant_swiglu {

using quantizer::batch, quantizer::k, quantizer::m, quantizer::out, quantizer::x, quantizer::x_dtype;
using quantizer::out_scale, quantizer::smoothed;

inline constexpr TensorSlot weight_scale{"weight_scale", "weightScale",
                                         "a float32 scale for each group and column of an int32 x"};
inline constexpr TensorSlot x_scale{"x_scale", "activationScale", "a float32 scale for each row of an int32 x"};
inline constexpr TensorSlot smooth{"smooth", "quantScale", "a float32 factor for each group and column of the output"};
inline constexpr TensorSlot group_list{"group_list", "groupIndex", "the int64 row count of each group"};

// The API has these too, and cubesim does not model them.
inline constexpr TensorSlot bias{"bias", "bias"};
inline constexpr TensorSlot offset{"offset", "quantOffset"};

// With either of the first two there is a group list, and m is a capacity. With that or mode 1, x is int32 by default.
inline constexpr TypedField<Shape> group_sizes{"group_sizes", "R[,R...]", "the rows of each expert"};
inline constexpr TypedField<Count> experts{"experts", "E", "without --group-sizes, so many experts share m evenly"};

// These are also the attributes of a call.
inline constexpr TypedField<std::int64_t> swiglu_mode{
    "swiglu_mode", "0|1", "in mode 1, dequant_swiglu applies --swiglu-limit, --glu-alpha and --glu-bias"};
inline constexpr TypedField<double> swiglu_limit{"swiglu_limit", "X", "clamps gate and up; 0, for none, by default"};
inline constexpr TypedField<double> glu_alpha{"glu_alpha", "X", "the gate's factor inside the sigmoid; 1 by default"};
inline constexpr TypedField<double> glu_bias{"glu_bias", "X", "what is added to up; 0 by default"};

// Attributes that only programs give. By default they are what frameworks pass.
inline constexpr TypedField<Shape> list_entries{group_list.name};  ///< the list's values, once they are known
inline constexpr TypedField<bool> activate_left{"activate_left"};
inline constexpr TypedField<std::string> quant_mode{"quant_mode"};
inline constexpr TypedField<std::string> round_mode{"round_mode"};
inline constexpr TypedField<std::string> dst_type{"dst_type"};
inline constexpr TypedField<std::int64_t> activate_dim{"activate_dim"};

constexpr std::string_view profiler_type = "DequantSwigluQuant";
inline constexpr AccuracyClass accuracy{"dequant_swiglu", 13, 15};

}  // namespace dequant_swiglu
}  // namespace cubesim
