// aclnnGroupedMatmulV5 and aclnnGroupedMatmulWeightNz on int8 x: each run of x1's rows times its own expert's weight.
#pragma once

#include "kernels/grouped_matmul/problem.hpp"
#include "kernels/quant_matmul/operator.hpp"

namespace cubesim {

const Operator& grouped_matmul_operator();

namespace grouped_matmul {

inline constexpr TensorSlot x1{"x1", "x", "int8 activations, sorted by expert"};
inline constexpr TensorSlot x2{"x2", "weight", "the experts' weights as plain matrices"};
inline constexpr TensorSlot bias{"bias", "bias",
                                 "an int32 bias for each expert and column; with int4, the float32 assist"};
inline constexpr TensorSlot x2_scale{"x2_scale", "scale", "a scale for each expert and column"};
inline constexpr TensorSlot x1_scale{"x1_scale", "perTokenScale", "a float32 scale for each row of x1"};
inline constexpr TensorSlot group_list{"group_list", "groupList", "the int64 group list, in place of --group-sizes"};
using quant_matmul::out;
using quant_matmul::x2_nz;

/// No argument of the API: where the plain weight is kept when only the experts in use have been converted to NZ.
inline constexpr TensorSlot plain_x2{"plain_x2"};

// The API has these too, and takes none of them with int8 inputs.
inline constexpr TensorSlot offset{"offset", "offset"};
inline constexpr TensorSlot antiquant_scale{"antiquant_scale", "antiquantScale"};
inline constexpr TensorSlot antiquant_offset{"antiquant_offset", "antiquantOffset"};
inline constexpr TensorSlot activation_input{"activation_input", "activationInput"};
inline constexpr TensorSlot activation_quant_scale{"activation_quant_scale", "activationQuantScale"};
inline constexpr TensorSlot activation_quant_offset{"activation_quant_offset", "activationQuantOffset"};
inline constexpr TensorSlot activation_out{"activation_out", "activationFeatureOut", "", TensorSlot::Kind::output};
inline constexpr TensorSlot quant_scale_out{"quant_scale_out", "dynQuantScaleOut", "", TensorSlot::Kind::output};

// As for the matmul, the weight is NZ and the output float16 by default. m is a capacity, and by default the sum of
// the group sizes.
using quant_matmul::bias_dtype;
using quant_matmul::k;
using quant_matmul::m;
using quant_matmul::n;
using quant_matmul::out_dtype;
using quant_matmul::per_token;
using quant_matmul::transpose_x2;
using quant_matmul::x2_dtype;
using quant_matmul::x2_format;
using quant_matmul::x2_scale_dtype;
inline constexpr TypedField<Shape> group_sizes{"group_sizes", "R[,R...]", "the rows of each expert"};
inline constexpr TypedField<Count> experts{"experts", "E", "without --group-sizes, so many experts share m evenly"};
inline constexpr TypedField<std::int64_t> group_list_type{
    "group_list_type", "0|1|2", "the list holds running totals, sizes (the default) or pairs of expert and size"};
inline constexpr TypedField<Shape> tuning_config{"tuning_config", "R", "the rows to expect of an expert, as a hint"};
inline constexpr TypedField<bool> tensor_lists{"tensor_lists", "",
                                               "each expert's weight and scales are tensors of their own"};

// With transpose_x2, group_list_type, tuning_config and tensor_lists, these are the attributes of a call.
inline constexpr TypedField<Shape> list_entries{group_list.name};  ///< the list's values, once they are known
inline constexpr TypedField<bool> list_on_host{"list_on_host"};    ///< so that it is no tensor, and the API checks it
inline constexpr TypedField<bool> weight_nz_api{"weight_nz_api"};
inline constexpr TypedField<std::int64_t> split_item{"split_item"};
inline constexpr TypedField<std::int64_t> group_type{"group_type"};
inline constexpr TypedField<std::int64_t> act_type{"act_type"};

using quant_matmul::no_k_stagger;

inline constexpr AccuracyClass decode_accuracy{"grouped, decode", 6, 4};
inline constexpr AccuracyClass prefill_accuracy{"grouped, prefill", 6, 10};
inline constexpr AccuracyClass int4_accuracy{"grouped, W4A8", 9, 12};

}  // namespace grouped_matmul

/// The base of every operator whose plan is an ExpertsPlan.
class ExpertsOperator : public Operator {
public:
    using Operator::Operator;

    void complete_inputs(Values& values, Tensors& inputs) const override;
    void add_raw(const Values& stated, const ByName<RawTensor>& raw, Tensors& inputs) const override;
    std::string estimate_unrecorded(Values& values, const Soc& soc, std::optional<double> mac_us) const override;

protected:
    /// A call that has only x1, x2 and the list so far, and its sizes. Throws InputError.
    static std::pair<Call, GroupedProblem> operands_from_fields(const Values& values);
    /// A call that has only the inputs so far. A weight of int32 becomes int4.
    static Call inputs_from_tensors(const Values& arguments, Tensors& inputs);
    /// The sizes of a profiled launch's product, and the fields that our own files keep beside its tensors.
    Values product_from_launch(const LaunchDescription& launch, const ProfiledTensor& x,
                               const ProfiledTensor& weight) const;
};

class GroupedMatmul final : public ExpertsOperator {
public:
    GroupedMatmul();

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override;
    Call call_from_fields(const Values& values) const override;
    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override;
    void complete_inputs(Values& values, Tensors& inputs) const override;
    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override;
    Values fields_from_launch(const LaunchDescription& launch, const Soc& soc) const override;
    std::vector<std::string_view> tiling_fields() const override;
};

/// A profiler shows each tensor of a list. These turn the `lists` inputs after the first from stacks into that, and
/// back.
void unstack_profiled(LaunchDescription& launch, Count lists);
LaunchDescription with_lists_stacked(LaunchDescription launch, Count lists);

}  // namespace cubesim
