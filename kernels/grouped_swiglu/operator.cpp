#include "kernels/grouped_swiglu/operator.hpp"

#include <utility>

#include "kernels/grouped_swiglu/swiglu_plan.hpp"
#include "kernels/limits.hpp"

namespace cubesim {
namespace grouped_swiglu {
namespace {

/// With an int4 weight the type is chosen as for the plain grouped matmul.
Values with_list_type(Values values) {
    if (values.find(x2_dtype) != DType::int4)
        values.set_default(group_list_type, static_cast<std::int64_t>(ListType::totals));
    return values;
}

/// (experts, n / strip, k / 16, 16, 32 bytes), of int8 or of int32 that hold int4.
Tensor weight_from_blocks(const Tensor& blocks) {
    const DType dtype = blocks.dtype == DType::int32 ? DType::int4 : DType::int8;
    const Shape& shape = blocks.shape;
    const Bytes row_bytes = shape[1] * shape[4] * size_of(blocks.dtype);
    return weight_in_blocks(blocks, {shape[0], shape[2] * shape[3], elements_in(row_bytes, dtype)}, dtype);
}

void add_outputs(Call& call, Elements rows, Elements columns) {
    call.tensors.set(out, TensorDescription{{rows, columns / 2}, DType::int8});
    call.tensors.set(out_scale, TensorDescription{{rows}, DType::float32});
}

class GroupedSwiglu final : public ExpertsOperator {
public:
    GroupedSwiglu()
        : ExpertsOperator({.name = "grouped_swiglu",
                           .slots = {x1, x2, x2_nz, x2_scale, x1_scale, group_list, assist, ignored_bias,
                                     ignored_offset, smooth, out, out_scale},
                           .fields = {m, k, n, group_sizes, experts, group_list_type, x2_format, x2_dtype, swiglu_limit,
                                      tensor_lists},
                           .profiler_types = {profiler_type, list_profiler_type, v2_profiler_type},
                           .accuracy_classes = {decode_accuracy, prefill_accuracy, int4_accuracy, empty_accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<SwigluPlan>(platform, call, overrides);
    }

    std::vector<std::string_view> tiling_fields() const override {
        return product_tiling_fields({"rows_per_pass", "chunk_rows"});
    }

    Call call_from_fields(const Values& values) const override {
        auto [call, problem] = operands_from_fields(with_list_type(values));
        const Shape by_expert{problem.experts, problem.n};
        call.attributes.set(group_list_type, static_cast<std::int64_t>(problem.list_type));
        call.tensors.set(x2_scale,
                         TensorDescription{by_expert, problem.has_int4_weight() ? DType::uint64 : DType::float32});
        if (problem.has_int4_weight()) call.tensors.set(assist, TensorDescription{by_expert, DType::float32});
        call.tensors.set(x1_scale, TensorDescription{{problem.m}, DType::float32});
        add_outputs(call, problem.m, problem.n);
        return call;
    }

    /// A weight of five dimensions is in blocks already. Validation names operands of any other rank.
    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Values attributes = arguments;
        if (inputs[x2].shape.size() == 5) {
            inputs.set(x2, weight_from_blocks(inputs[x2]));
            attributes.set(x2_format, Format::nz);
        }
        if (inputs[x2].dtype == DType::int4) attributes.set_default(group_list_type, 1);
        Call call = inputs_from_tensors(attributes, inputs);
        for (const TensorSlot& slot : {x1_scale, x2_scale}) {
            if (inputs.contains(slot))
                call.tensors.set(slot, TensorDescription{inputs[slot].shape, inputs[slot].dtype});
        }
        const Shape& x = inputs[x1].shape;
        const Shape& weight = inputs[x2].shape;
        add_outputs(call, x.empty() ? 0 : x.front(), weight.empty() ? 0 : weight.back());
        return call;
    }

    void complete_inputs(Values& values, Tensors& inputs) const override {
        if (inputs[x2].dtype != DType::int32 && inputs[grouped_matmul::x2_nz].dtype != DType::int32)
            values = with_list_type(values);
        ExpertsOperator::complete_inputs(values, inputs);
    }

    /// Either may state its default.
    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override {
        if (field == x2_dtype.name) return stated.at(x2_dtype) == DType::int8 && !found.contains(field);
        return field == swiglu_limit.name && stated.at(swiglu_limit) == 0;
    }

    Values fields_from_launch(const LaunchDescription& profiled, const Soc& /*soc*/) const override {
        const bool has_lists = profiled.type == list_profiler_type;
        const LaunchDescription launch = has_lists ? with_lists_stacked(profiled, 2) : profiled;
        if (launch.inputs.size() < 2) throw InputError("it lacks the shapes of x and the weight");
        // A plain table lists only the two matrices.
        const bool is_v2 = launch.type == v2_profiler_type;
        const ProfiledTensor& weight = launch.inputs[is_v2 && launch.inputs.size() > 3 ? 3 : 1];
        Values values = product_from_launch(launch, launch.inputs[0], weight);
        require_modelled(is_v2 == (weight.dtype == DType::int4), "{} with an {} weight", launch.type,
                         name_of(*weight.dtype));
        require_modelled(!is_v2 || launch.inputs.size() < 5 || launch.inputs[4].shape.size() == 2,
                         "scales for groups of k, or a tensor for each expert");
        if (values.is_on(grouped_matmul::transpose_x2)) throw InputError("its shapes do not make a matrix product");
        if (has_lists) values.set(tensor_lists, true);
        return values;
    }
};

}  // namespace
}  // namespace grouped_swiglu

const Operator& grouped_swiglu_operator() { return instance_of<grouped_swiglu::GroupedSwiglu>(); }

}  // namespace cubesim
