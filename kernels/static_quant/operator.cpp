#include "kernels/static_quant/operator.hpp"

#include "kernels/static_quant/static_plan.hpp"

namespace cubesim {
namespace static_quant {
namespace {

Call call_on(const quantizer::Activations& input, const Values& attributes) {
    return {{{x, TensorDescription{input.shape, input.dtype}}, {out, quantizer::quantized(input, attributes)}},
            attributes};
}

class StaticQuant final : public Operator {
public:
    StaticQuant()
        : Operator({"static_quant",
                    {x, scale, offset, out},
                    {m, k, batch, x_dtype, scale_dtype, offset_dtype, per_tensor, no_offset, div_mode, sqrt_mode,
                     round_mode, out_dtype},
                    {multiplying_type, dividing_type}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<StaticPlan>(platform.soc, validate(call, platform.soc), TileChoices(*this, overrides));
    }

    std::vector<std::string_view> tiling_fields() const override {
        return {quantizer::used_cores, quantizer::rows_per_pass, columns_per_pass};
    }

    /// By default, the call of vllm-ascend's static layers: a scale and an offset for each column.
    Call call_from_fields(const Values& values) const override {
        const quantizer::Activations input = quantizer::activations_of(values);
        const Shape shape{values.is_on(per_tensor) ? 1 : input.columns()};
        const DType of_scale = values.find(scale_dtype).value_or(input.dtype);
        const DType usual_offset = values.is_on(div_mode) && of_scale != DType::bfloat16 ? DType::int32 : of_scale;
        Call call = call_on(input, values);
        call.tensors.set(scale, TensorDescription{shape, of_scale});
        if (!values.is_on(no_offset))
            call.tensors.set(offset, TensorDescription{shape, values.find(offset_dtype).value_or(usual_offset)});
        return call;
    }

    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Call call = call_on(quantizer::activations_of(inputs), arguments);
        for (const TensorSlot& slot : {scale, offset})
            call.tensors.set(slot, quantizer::given_description(inputs, slot));
        return call;
    }

    void complete_inputs(Values& /*fields*/, Tensors& inputs) const override {
        if (!inputs.contains(x) || !inputs.contains(scale)) throw InputError("values need --x and --scale");
    }

    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override {
        return quantizer::counts_same_rows(field, stated, found);
    }

    void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        Values known = quantizer::with_sizes_of_x(values, inputs).set(no_offset, false);
        if (inputs[scale]) known.set_default(scale_dtype, inputs[scale].dtype);
        const Call call = call_from_fields(known);
        for (const auto& [slot, tensor] : raw) {
            std::vector<Shape> shapes{call.tensors[slot]->shape};
            if (slot != x.name) shapes.push_back({1});
            inputs.set(slot, tensor.as(*call.tensors[slot]->dtype, shapes));
        }
    }

    /// A table that lists x alone stands for the default call.
    Values fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const override {
        const quantizer::Activations input = quantizer::activations_of(launch);
        Values values = input.fields();
        values.set(out_dtype, quantizer::quantized_dtype_of(launch));
        values.set(div_mode, launch.type == dividing_type);
        values.set(sqrt_mode, launch.attributes.contains(std::string(sqrt_mode.name)));
        if (launch.inputs.size() < 2) return values;
        const ProfiledTensor& scales = launch.inputs[1];
        const double count = approximate_count(scales.shape);
        if (count != 1 && count != static_cast<double>(input.columns()))
            throw NotModelled("its scale is not along the last axis, which is not modelled");
        const bool has_offset = launch.inputs.size() > 2 && !launch.inputs[2].absent();
        values.set(scale_dtype, scales.dtype).set(per_tensor, count == 1).set(no_offset, !has_offset);
        if (has_offset) values.set(offset_dtype, launch.inputs[2].dtype);
        return values;
    }
};

}  // namespace
}  // namespace static_quant

const Operator& static_quant_operator() { return instance_of<static_quant::StaticQuant>(); }

}  // namespace cubesim
