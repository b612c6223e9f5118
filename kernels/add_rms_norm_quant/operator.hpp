// aclnnAddRmsNormQuantV2: a residual add, the RMSNorm of that sum, and int8 values by scales that are given.
#pragma once

#include "kernels/operator.hpp"
#include "kernels/toolkit/quantizer/arguments.hpp"

namespace cubesim {

const Operator& add_rms_norm_quant_operator();

namespace add_rms_norm_quant {

using quantizer::batch, quantizer::k, quantizer::m, quantizer::x_dtype;

inline constexpr TensorSlot x{quantizer::x.name, "x1", quantizer::x.help};
inline constexpr TensorSlot residual{"residual", "x2", "what is added to x before the norm"};
inline constexpr TensorSlot gamma{"gamma", "gamma", "the norm's weight"};
inline constexpr TensorSlot beta{"beta", "beta", "the norm's bias"};
inline constexpr TensorSlot scale{"scale", "scales1", "what each column of the norm is divided by"};
inline constexpr TensorSlot offset{"offset", "zeroPoints1", "what is then added"};
inline constexpr TensorSlot out{quantizer::out.name, "y1", quantizer::out.help, TensorSlot::Kind::output};
inline constexpr TensorSlot out_sum{"out_sum", "x", "write x plus the residual", TensorSlot::Kind::output};

// The API has these too. It wants y2 even where it does not write it, and refuses rmsNormOut.
inline constexpr TensorSlot second_scale{"second_scale", "scales2"};
inline constexpr TensorSlot second_offset{"second_offset", "zeroPoints2"};
inline constexpr TensorSlot second_out{"second_out", "y2", "", TensorSlot::Kind::output};
inline constexpr TensorSlot out_norm{"out_norm", "rmsNormOut", "", TensorSlot::Kind::output};

inline constexpr TypedField<bool> has_beta{"has_beta", "", "the norm has a bias"};
inline constexpr TypedField<double> epsilon{"epsilon", "X", "is added to the norm's mean square; 1e-6 by default"};

// With epsilon, these are the attributes of a call. By default they are true and -1.
inline constexpr TypedField<bool> div_mode{"div_mode"};
inline constexpr TypedField<std::int64_t> axis{"axis"};

constexpr double default_epsilon = 1e-6;
constexpr std::string_view profiler_type = "AddRmsNormQuant";
inline constexpr AccuracyClass accuracy{"add_rms_norm_quant", 25, 20};

}  // namespace add_rms_norm_quant
}  // namespace cubesim
