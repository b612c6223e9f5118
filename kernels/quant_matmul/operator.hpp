// aclnnQuantMatmulWeightNz, and the int8 and A4W4 modes of aclnnQuantMatmulV3, V4 and V5.
#pragma once

#include "kernels/operator.hpp"
#include "kernels/quant_matmul/validation.hpp"

namespace cubesim {

const Operator& quant_matmul_operator();

namespace quant_matmul {

inline constexpr TensorSlot x1{"x1", "x1", "int8 activations"};
inline constexpr TensorSlot x2{"x2", "x2", "the int8 weight as a plain matrix"};
inline constexpr TensorSlot x2_nz{"x2_nz", "", "the weight as NZ bytes, in place of --x2", TensorSlot::Kind::input,
                                  DType::int8};
inline constexpr TensorSlot x2_scale{"x2_scale", "x2Scale", "the weight's scales, or scale words"};
inline constexpr TensorSlot x1_scale{"x1_scale", "x1Scale", "a float32 scale for each row of x1"};
inline constexpr TensorSlot x2_offset{"x2_offset", "x2Offset", "float32 offsets, packed with a float32 scale"};
inline constexpr TensorSlot bias{"bias", "bias", "the bias"};
inline constexpr TensorSlot y_scale{"y_scale", "yScale"};
inline constexpr TensorSlot x1_offset{"x1_offset", "x1Offset"};
inline constexpr TensorSlot y_offset{"y_offset", "yOffset"};
inline constexpr TensorSlot out{"out", "out", "write the output", TensorSlot::Kind::output};

/// No argument of the API: where call_from_tensors() keeps a float32 scale that it has packed into x2_scale.
inline constexpr TensorSlot unpacked_scale{"unpacked_scale"};

inline constexpr TypedField<Elements> m{"m", "M", "rows of x1 and of the output"};
inline constexpr TypedField<Elements> k{"k", "K", "columns of x1, and rows of x2"};
inline constexpr TypedField<Elements> n{"n", "N", "columns of x2 and of the output"};
inline constexpr TypedField<Shape> batch{"batch", "B[,B...]", "x1's dimensions before its matrix"};
inline constexpr TypedField<Shape> x2_batch{"x2_batch", "B[,B...]", "x2's dimensions before its matrix, if it has any"};
inline constexpr TypedField<bool> transpose_x1{"transpose_x1", "", "x1 is stored as (k, m)"};
inline constexpr TypedField<bool> transpose_x2{"transpose_x2", "", "x2 is stored as (n, k)"};
inline constexpr TypedField<Format> x2_format{"x2_format", "nz|nd", "how the device holds x2; nz by default"};
inline constexpr TypedField<DType> x1_dtype{"x1_dtype", "TYPE", "int8 (the default), or int4 with an int4 x2"};
inline constexpr TypedField<DType> x2_dtype{"x2_dtype", "TYPE", "int8 (the default) or int4"};
inline constexpr TypedField<DType> out_dtype{
    "out_dtype", "TYPE", "float16 (the default), bfloat16, int8 or int32; of a quantizer, int8 or int4"};
inline constexpr TypedField<DType> x2_scale_dtype{"x2_scale_dtype", "TYPE",
                                                  "uint64, int64, float32 or bfloat16; by default the usual one"};
inline constexpr TypedField<DType> bias_dtype{"bias_dtype", "TYPE",
                                              "there is a bias: int32, float32, float16 or bfloat16"};
inline constexpr TypedField<bool> per_token{"per_token", "", "there is a scale for each row of x1"};
inline constexpr TypedField<bool> per_tensor{"per_tensor", "", "x2's scale has one element, not n"};
inline constexpr TypedField<bool> batched_bias{"batched_bias", "", "the bias is (batch, 1, n)"};

// With the two transposes, these are the attributes of a call.
inline constexpr TypedField<std::string> api{"api", "weight_nz|v3|v4|v5"};
inline constexpr TypedField<std::int64_t> group_size{"group_size"};

// Its options.
inline constexpr TypedField<FileNames> bank{"bank", "FILE", "a knowledge bank of the vendor's tiler; may be repeated"};
inline constexpr TypedField<bool> allow_cann9{"allow_cann9", "", "admit calls that only CANN 9 takes"};
inline constexpr TypedField<bool> no_k_stagger{"no_k_stagger", "",
                                               "all cores start at the same depth of k, as before CANN 9"};

inline constexpr AccuracyClass small_m_accuracy{"NZ, m <= 64", 7, 0};
inline constexpr AccuracyClass medium_m_accuracy{"NZ, 64 < m < 2048", 5, 0};
inline constexpr AccuracyClass large_m_accuracy{"NZ, m >= 2048", 3, 0};
inline constexpr AccuracyClass nd_accuracy{"ND weights", 5, 5};
inline constexpr AccuracyClass a4w4_accuracy{"A4W4"};

}  // namespace quant_matmul

constexpr std::string_view quant_matmul_profiler_type = "QuantBatchMatmulV3";

class QuantMatmul final : public Operator {
public:
    QuantMatmul();

    void load_files(Platform& platform) const override;
    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override;
    Call call_from_fields(const Values& values) const override;
    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override;
    void complete_inputs(Values& stated, Tensors& inputs) const override;
    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override;
    void add_raw(const Values& stated, const ByName<RawTensor>& raw, Tensors& inputs) const override;
    /// A profiler records no transposes, so they are inferred from k; where k = n leaves that open, x2 is taken as
    /// transposed only on a chip that needs it so.
    Values fields_from_launch(const LaunchDescription& launch, const Soc& soc) const override;
    void complete_measured(Values& values, Values& options, const Soc& soc) const override;
    std::vector<std::string_view> tiling_fields() const override;
};

/// The problem that the sizes and types describe, not yet validated. Throws InputError if a size is missing.
Problem problem_of(const Values& values);
Values fields_from_problem(const Problem& problem);

/// The call that a framework makes for this problem: WeightNz for an NZ weight, and otherwise V5.
Call call_from_problem(const Problem& problem);

/// The bytes of x2_nz as a weight of `shape`, which blocked bytes do not tell. They are int8 even if it is int4.
/// Throws InputError unless they fit it.
Tensor weight_in_blocks(const Tensor& blocks, const Shape& shape, DType dtype = DType::int8);

}  // namespace cubesim
