// GroupedMatmulSwigluQuant: the experts' gate and up projection, SwiGLU and a new quantization of each row, in one
// launch.
#pragma once

#include "kernels/grouped_matmul/operator.hpp"

namespace cubesim {

const Operator& grouped_swiglu_operator();

namespace grouped_swiglu {

using grouped_matmul::group_list;
using grouped_matmul::x1;
using grouped_matmul::x2;
using grouped_matmul::x2_nz;
inline constexpr TensorSlot x2_scale{"x2_scale", "weightScale", "a scale for each expert and column"};
inline constexpr TensorSlot x1_scale{"x1_scale", "xScale", "a float32 scale for each row of x1"};
inline constexpr TensorSlot assist{"bias", "weightAssistMatrix", "the float32 assist bias of an int4 weight"};
inline constexpr TensorSlot out{"out", "output", "write the output", TensorSlot::Kind::output};
inline constexpr TensorSlot out_scale{"out_scale", "outputScale", "write the float32 scale of each row",
                                      TensorSlot::Kind::output};

// The API has these too, and ignores them.
inline constexpr TensorSlot ignored_bias{"ignored_bias", "bias"};
inline constexpr TensorSlot ignored_offset{"ignored_offset", "offset"};
inline constexpr TensorSlot out_offset{"out_offset", "outputOffset", "", TensorSlot::Kind::output};
inline constexpr TensorSlot smooth{"smooth", "smoothScale"};  ///< V2's, which cubesim refuses

// n counts the weight's columns: the gates, and then as many ups. With an int8 weight the list holds
// running totals. An int4 weight takes GroupedMatmulSwigluQuantV2, whose list may also hold sizes.
using grouped_matmul::experts;
using grouped_matmul::group_list_type;
using grouped_matmul::group_sizes;
using grouped_matmul::k;
using grouped_matmul::m;
using grouped_matmul::n;
using grouped_matmul::tensor_lists;
using grouped_matmul::x2_dtype;
using grouped_matmul::x2_format;
inline constexpr TypedField<double> swiglu_limit{"swiglu_limit", "X", "clamps gate and up; 0, for none, by default"};

// Attributes of a call.
inline constexpr TypedField<std::int64_t> api_version{"api_version"};  ///< by default, the one for the weight's type
inline constexpr TypedField<std::int64_t> dequant_mode{"dequant_mode"};
inline constexpr TypedField<std::int64_t> quant_mode{"quant_mode"};
using grouped_matmul::tuning_config;

inline constexpr std::string_view profiler_type = "GroupedMatmulSwigluQuant";
inline constexpr std::string_view list_profiler_type = "GroupedMatmulSwigluQuantWeightNzTensorList";
inline constexpr std::string_view v2_profiler_type = "GroupedMatmulSwigluQuantV2";

inline constexpr AccuracyClass decode_accuracy{"fused matmul, decode", 6, 5};
inline constexpr AccuracyClass prefill_accuracy{"fused matmul, prefill", 9, 10};
inline constexpr AccuracyClass int4_accuracy{"fused matmul, W4A8", 8, 8};
/// A launch with at most two rows is nearly all start-up, which varies widely on a device.
inline constexpr AccuracyClass empty_accuracy{"fused matmul, nearly empty", 35, 85};

}  // namespace grouped_swiglu
}  // namespace cubesim
