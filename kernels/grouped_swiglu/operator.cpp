#include "kernels/grouped_swiglu/operator.hpp"

#include "kernels/grouped_swiglu/swiglu_plan.hpp"

namespace cubesim {
namespace grouped_swiglu {
namespace {

Values with_list_type(Values values) {
    values.set_default(group_list_type, static_cast<std::int64_t>(ListType::totals));
    return values;
}

void add_outputs(Call& call, Elements rows, Elements columns) {
    call.tensors.set(out, TensorDescription{{rows, columns / 2}, DType::int8});
    call.tensors.set(out_scale, TensorDescription{{rows}, DType::float32});
}

class GroupedSwiglu final : public ExpertsOperator {
public:
    GroupedSwiglu()
        : ExpertsOperator(
              {.name = "grouped_swiglu",
               .slots = {x1, x2, x2_nz, x2_scale, x1_scale, group_list, ignored_bias, ignored_offset, out, out_scale},
               .fields = {m, k, n, group_sizes, experts, group_list_type, x2_format, swiglu_limit, tensor_lists},
               .profiler_types = {profiler_type, list_profiler_type},
               .accuracy_classes = {decode_accuracy, prefill_accuracy, empty_accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<SwigluPlan>(platform, call, overrides);
    }

    std::vector<std::string_view> tiling_fields() const override {
        return product_tiling_fields({"rows_per_pass", "chunk_rows"});
    }

    Call call_from_fields(const Values& values) const override {
        auto [call, problem] = operands_from_fields(with_list_type(values));
        call.tensors.set(x2_scale, TensorDescription{{problem.experts, problem.n}, DType::float32});
        call.tensors.set(x1_scale, TensorDescription{{problem.m}, DType::float32});
        add_outputs(call, problem.m, problem.n);
        return call;
    }

    /// A weight of five dimensions is in blocks already. Validation names operands of any other rank.
    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Values attributes = arguments;
        if (const Shape blocks = inputs[x2].shape; blocks.size() == 5) {
            inputs.set(x2, weight_in_blocks(inputs[x2], {blocks[0], blocks[2] * blocks[3], blocks[1] * blocks[4]}));
            attributes.set(x2_format, Format::nz);
        }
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
        values = with_list_type(values);
        ExpertsOperator::complete_inputs(values, inputs);
    }

    /// A limit of 0 is none.
    bool is_equivalent(std::string_view field, const Values& stated, const Values& /*found*/) const override {
        return field == swiglu_limit.name && stated.at(swiglu_limit) == 0;
    }

    Values fields_from_launch(const LaunchDescription& profiled, const Soc& /*soc*/) const override {
        const bool has_lists = profiled.type == list_profiler_type;
        const LaunchDescription launch = has_lists ? with_lists_stacked(profiled, 2) : profiled;
        if (launch.inputs.size() < 2) throw InputError("it lacks the shapes of x and the weight");
        Values values = product_from_launch(launch, launch.inputs[0], launch.inputs[1]);
        if (values.is_on(grouped_matmul::transpose_x2)) throw InputError("its shapes do not make a matrix product");
        if (has_lists) values.set(tensor_lists, true);
        return values;
    }
};

}  // namespace
}  // namespace grouped_swiglu

const Operator& grouped_swiglu_operator() { return instance_of<grouped_swiglu::GroupedSwiglu>(); }

}  // namespace cubesim
