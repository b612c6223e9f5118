#include "kernels/dynamic_quant/operator.hpp"

#include "kernels/dynamic_quant/dynamic_plan.hpp"

namespace cubesim {
namespace dynamic_quant {
namespace {

Call call_on(const quantizer::Activations& input, const Values& values,
             const std::optional<TensorDescription>& smooth_scales) {
    return {{{x, TensorDescription{input.shape, input.dtype}},
             {smooth, smooth_scales},
             {out, quantizer::quantized(input, values)},
             {out_scale, TensorDescription{input.leading(), DType::float32}}},
            Values().set(scale_is_padded, true)};
}

class DynamicQuant final : public Operator {
public:
    DynamicQuant()
        : Operator({"dynamic_quant",
                    {x, smooth, group_index, out, out_scale, out_offset},
                    {m, k, batch, x_dtype, smoothed, out_dtype},
                    {profiler_type},
                    {no_blind_spot, cann8_quantizer},
                    {quantizer::accuracy}}) {}

    SharedPlan plan(const Platform& platform, const Call& call, const Overrides& overrides) const override {
        return std::make_shared<DynamicPlan>(platform, validate(call, platform.soc), TileChoices(*this, overrides));
    }

    std::vector<std::string_view> tiling_fields() const override {
        return {quantizer::used_cores, quantizer::rows_per_pass};
    }

    Call call_from_fields(const Values& values) const override {
        const quantizer::Activations input = quantizer::activations_of(values);
        if (!values.is_on(smoothed)) return call_on(input, values, std::nullopt);
        return call_on(input, values, TensorDescription{{input.columns()}, input.dtype});
    }

    Call call_from_tensors(const Values& arguments, Tensors& inputs) const override {
        Call call = call_on(quantizer::activations_of(inputs), arguments, quantizer::given_description(inputs, smooth));
        if (inputs[group_index]) call.tensors.set(group_index, description_of(inputs[group_index]));
        return call;
    }

    bool is_equivalent(std::string_view field, const Values& stated, const Values& found) const override {
        return quantizer::counts_same_rows(field, stated, found);
    }

    void add_raw(const Values& values, const ByName<RawTensor>& raw, Tensors& inputs) const override {
        Operator::add_raw(quantizer::with_sizes_of_x(values, inputs).set(smoothed, true), raw, inputs);
    }

    Values fields_from_launch(const LaunchDescription& launch, const Soc& /*soc*/) const override {
        const auto has_input = [&](std::size_t index) {
            return launch.inputs.size() > index && !launch.inputs[index].absent();
        };
        if (has_input(2)) throw NotModelled("it has a groupIndex, which is not modelled");
        return fields_from_problem({.x = quantizer::activations_of(launch),
                                    .smoothed = has_input(1),
                                    .out_dtype = quantizer::quantized_dtype_of(launch)});
    }
};

}  // namespace
}  // namespace dynamic_quant

const Operator& dynamic_quant_operator() { return instance_of<dynamic_quant::DynamicQuant>(); }

}  // namespace cubesim
